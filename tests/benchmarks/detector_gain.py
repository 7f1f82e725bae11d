"""Do synthetic defects improve a plain segmenter? On the public sets in the folder DATA.

JUDGE is a Python file with `load(rows, size)` and `mean_ap(real, synthetic, test, steps)`. Each
ARM is `control`, which repeats the real defects, or a recipe whose defective images are added.
`procedural` and `perlin` get no real defect, and are scored on all defects as one class.
"""

import json
import random
import runpy
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import fmean

import click
import cv2
import numpy as np

from defaug import Recipe, load_images
from defaug.documents import write_csv
from defaug.runtime.progress import console

# The folder, how to read it, the judge's size, and the real defects of each class.
SETS = {
    "tiles": ("magnetic-tile-parts.csv", {}, (192, 256), 3),
    "bottle": ("bottle", {}, (224, 224), 4),
    "kolektor": ("kolektor", {}, (320, 128), 5),
    "screws": (
        "ballscrew",
        {"unannotated": "good", "group_pattern": r"^01_\d+_(\d+)|^(K)"},
        (144, 352),
        5,
    ),
    "boards": ("boards", {"crop": 128}, (128, 128), 4),
    "designs": ("boards", {"crop": 128, "group_pattern": r"(\d+)-"}, (128, 128), 4),
}
GOOD_PHOTOS, TESTED, SYNTHETIC = 40, 40, 150


def drawn(photos, name, shots, chance):
    """Training and test samples, of different parts."""
    rows = [
        r for r in photos.rows if r.group != "/K" and (r.defect_share or r.label == photos.good)
    ]
    rows = [r for r in rows if len({d.label for d in r.defects() or ()} - {r.label}) == 0]
    chance.shuffle(rows)
    classes = defaultdict(list)
    for row in rows:
        classes[row.label].append(row)
    tested = set()
    for mine in sorted(classes.values(), key=len):
        parts = list(dict.fromkeys(row.group for row in mine))
        untested = [part for part in parts if part not in tested]
        tested.update(untested[: max(0, len(untested) - max(shots, len(parts) // 2))])
    train, test = [], []
    for label, mine in classes.items():
        is_good = label == photos.good
        held, known = ([r for r in mine if (r.group in tested) == side] for side in (True, False))
        if name == "designs" and is_good:  # the new designs' own good photos, but not those tested
            files = list(dict.fromkeys(row.photo for row in held))[::2]
            known, held = (
                [r for r in held if (r.photo in files) == side] for side in (True, False)
            )
        if not is_good:
            known = [*{row.group: row for row in known}.values(), *known]
        train += list(dict.fromkeys(known))[: GOOD_PHOTOS if is_good else shots]
        test += held[: TESTED * (1 + is_good)]
    return train, test


def written(rows, photos, folder):
    """As a user's files, and as the judge's rows. A box becomes a mask."""
    listed = []
    for number, row in enumerate(rows):
        label = "good" if row.label == photos.good else photos.classes[row.label]
        image, mask = (folder / kind / label / f"{number}.png" for kind in ("images", "masks"))
        defects = row.defects() if row.defect_share else None
        for path, pixels in ((image, row.pixels.at()[::-1]), (mask, defects and defects.union())):
            if pixels is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                is_mask = pixels.dtype == bool
                cv2.imwrite(
                    str(path), 255 * pixels.view(np.uint8) if is_mask else pixels.transpose(1, 2, 0)
                )
        listed.append((image, label, mask if defects else None))
    write_csv(folder / "set.csv", ["image", "label", "mask"], listed)
    return listed


def perlin(folder, seed):
    """anomalib's generator, which is installed apart, on its own noise textures."""
    import torch
    from anomalib.data.utils.generators import PerlinAnomalyGenerator

    torch.manual_seed(seed)
    generator, good = (
        PerlinAnomalyGenerator(probability=1),
        sorted(folder.glob("train/images/good/*")),
    )
    (place := folder / "perlin").mkdir(exist_ok=True)
    rows = []
    for path in cycle(good):
        image, mask = generator(torch.from_numpy(cv2.imread(str(path))).permute(2, 0, 1) / 255)
        if mask.any():
            rows.append((place / f"{len(rows)}.png", "defect", place / f"{len(rows)}_mask.png"))
            for file, planes in zip(rows[-1][::2], (image, mask), strict=True):
                cv2.imwrite(str(file), (255 * planes.clamp(0, 1)).byte().permute(1, 2, 0).numpy())
        if len(rows) == SYNTHETIC:
            return rows


def synthetic(arm, folder, seed):
    if arm == "perlin":
        return perlin(folder, seed)
    is_invented = arm == "procedural"
    classes = 1 if is_invented else len(list((folder / "train/masks").iterdir()))
    source = folder / ("train/images/good" if is_invented else "train/set.csv")
    recipe = Recipe.load("synthesize" if is_invented else arm)
    recipe = recipe.set({"split": {"val": 0, "test": 0}, "seed": seed})
    recipe = recipe.set({"expand.0.samples": -(-SYNTHETIC // classes), "data.good": "good"})
    run = recipe.run(source, folder / Path(arm).stem, overwrite=True).folder
    made = sorted(run.glob("dataset/*/*.synthetic.png"))
    return [
        (p, p.parent.name, run / "masks" / p.parent.name / p.name)
        for p in made
        if p.parent.name != "good"
    ]


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("judge")
@click.argument("arms", metavar="ARM...", nargs=-1, required=True)
@click.option("--out", type=Path, required=True, help="Keeps the scores for a rerun.")
@click.option("--set", "names", multiple=True, default=list(SETS))
@click.option(
    "--seed", "seeds", multiple=True, default=[100, 101, 102], help="Under 100: development."
)
@click.option("--steps", default=750, help="0 only writes the images.")
def main(data, judge, arms, out, names, seeds, steps):
    console.quiet, judge = True, runpy.run_path(judge)
    for name in names:
        path, options, size, shots = SETS[name]
        photos, scores = load_images(data / path, **options), defaultdict(list)
        for seed in seeds:
            folder = out / f"{name}-{seed}"
            train, test = drawn(photos, name, shots, random.Random(seed))
            if not (kept := folder / "rows.json").exists():
                rows = (
                    written(train, photos, folder / "train"),
                    written(test, photos, folder / "test"),
                )
                kept.write_text(json.dumps(rows, default=str))
            real, held = (judge["load"](rows, size) for rows in json.loads(kept.read_text()))
            for arm in arms:
                if not (score := folder / f"{Path(arm).stem}-{steps}.json").exists():
                    made = (
                        []
                        if arm == "control"
                        else judge["load"](synthetic(arm, folder, seed), size)
                    )
                    sets = real, made, held
                    if arm in ("procedural", "perlin"):
                        good = [row for row in real if row[1] == "good"]
                        one_class = [
                            (x, "good" if kind == "good" else "defect") for x, kind in held
                        ]
                        sets = [*good, *made], [], one_class
                    score.write_text(json.dumps(steps and judge["mean_ap"](*sets, steps)))
                scores[Path(arm).stem].append(json.loads(score.read_text()))
        each = (f"{arm} {fmean(s):.1f} {[round(v, 1) for v in s]}" for arm, s in scores.items())
        print(f"{name}: {'; '.join(each)}", flush=True)


if __name__ == "__main__":
    main()
