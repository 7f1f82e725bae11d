"""On BSData's ball screws in FOLDER: the score that `auto` prints, beside that on other positions.

Each draw has ten pitted and sixty good photos of nine positions, whose parts are not named.
"""

import random
import shutil
from pathlib import Path

import click

from defaug import Recipe


def copy(photos, source, folder):
    for photo in photos:
        label = source / "label" / f"{photo.stem}.json"
        (place := folder / ("pitting" if label.exists() else "good")).mkdir(
            parents=True, exist_ok=True
        )
        for file in (photo, label) if label.exists() else (photo,):
            shutil.copy(file, place)
    return folder


def errors(point):
    (missed, bad), (rejected, good) = point.missed.photos, point.false_rejects.photos
    return f"missed {missed} of {bad}, rejected {rejected} of {good}"


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--out", type=Path, required=True)
@click.option("--draws", default=5)
def main(folder, out, draws):
    photos = sorted(folder.glob("data/01_*.jpg"))
    position = {photo: photo.name.split("_")[2] for photo in photos}
    is_pitted = {photo: (folder / "label" / f"{photo.stem}.json").exists() for photo in photos}
    for draw in range(draws):
        chance, home = random.Random(draw), out / str(draw)
        known = chance.sample(sorted(set(position.values())), 9)
        pitted, good = (
            [p for p in photos if position[p] in known and is_pitted[p] == kind] for kind in (1, 0)
        )
        mine = copy([*chance.sample(pitted, 10), *chance.sample(good, 60)], folder, home / "photos")
        others = copy([p for p in photos if position[p] not in known], folder, home / "others")
        result = Recipe.load("auto").run(mine, home / "run")
        record, later = result.record, result.evaluate(others)
        score = result.scores["classification"]
        print(
            f"Draw {draw}: {score.counts['parts']} parts, printed {score.values['macro_f1']:.1%} "
            f"({record.interval[0]:.1%} to {record.interval[1]:.1%}), "
            f"{errors(record.operating_point)}. "
            f"Other positions: {later.macro_f1:.1%}, {errors(later.operating_point)}, "
            f"{len(later.set_aside)} set aside.",
            flush=True,
        )


if __name__ == "__main__":
    main()
