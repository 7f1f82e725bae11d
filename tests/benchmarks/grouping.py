"""Both errors of guessing parts, on the public sets in the folder DATA, with no part named."""

import csv
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click

from defaug import Split, load_images
from defaug.parts.grouping import find_parts
from defaug.split.assign import assign_sides


def report(title, shots, truth):
    found = find_parts(shots, by_likeness=True).likely
    members, leaks = defaultdict(set), []
    for guess, part in zip(found, truth, strict=True):
        members[guess].add(part)
    for seed in range(20):
        sides = assign_sides([(0, guess) for guess in found], Split(test=0.3), seed)
        trained = {part for guess in members if sides[guess] == "train" for part in members[guess]}
        tested = (part for guess, part in zip(found, truth, strict=True) if sides[guess] == "test")
        leaks.append(statistics.fmean(part in trained for part in tested))
    merged = statistics.fmean(len(members[guess]) > 1 for guess in found)
    print(
        f"{title}: {len(members)} groups for {len(set(truth))} parts. Test photos whose part is "
        f"in training: mean {statistics.fmean(leaks):.1%}, worst of 20 splits {max(leaks):.1%}. "
        f"Photos in a group of several parts: {merged:.1%}."
    )


def screw(path):
    fields = path.name.split("_")
    return fields[2] if fields[0] == "01" else fields[0]


@click.command(help=__doc__)
@click.argument("data", type=Path)
def main(data):
    with (data / "magnetic-tile-parts.csv").open() as table:
        tiles = {Path(row["image"]).name: row["group"] for row in csv.DictReader(table)}
    repeats = {"kos26": "kos01", "kos34": "kos27"}
    for name, options, part_of in (
        ("magnetic-tile", {}, lambda path: tiles[path.name]),
        ("ballscrew", {"unannotated": "good"}, screw),
        ("kolektor", {}, lambda path: repeats.get(path.parent.name, path.parent.name)),
        ("bottle", {}, str),
    ):
        shots = load_images(data / name, **options).shots
        truth = [part_of(photo.path) for photo in shots]
        report(name, list(shots.values()), truth)
        letters = str.maketrans("0123456789", "ghijklmnop")
        nameless = [replace(s, name=s.ids[0].translate(letters), hints=()) for s in shots.values()]
        report(f"{name}, by pixels alone", nameless, truth)


if __name__ == "__main__":
    main()
