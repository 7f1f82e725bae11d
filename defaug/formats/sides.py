"""The split that a set states in list files or in its data.yaml."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from defaug.documents import read_text
from defaug.formats.files import IMAGE_SUFFIXES
from defaug.formats.photo import Side
from defaug.formats.places import Namesakes, side_in_name
from defaug.formats.yolo import stated_sides

_FIRST_TO_LAST: tuple[Side, ...] = ("train", "test", "val")


def listed_sides(
    photos: Sequence[Path], index: Namesakes, lists: Sequence[Path], yamls: Sequence[Path]
) -> dict[Path, Side]:
    """A photo on two sides trains, since it then cannot be held out."""
    files, stated = index.files, [entry for yaml in yamls for entry in stated_sides(yaml)]
    given = {path for _, path in stated}
    stated += [(s, path) for path in lists if path not in given and (s := side_in_name(path.stem))]
    files.used.update(lists)
    found: dict[Path, set[Side]] = defaultdict(set)
    trained = {path for side, path in stated if side == "train"}
    for side, path in stated:
        files.used.add(path)
        if side != "train" and path in trained:
            continue  # Ultralytics needs a val, so sets without one give train again
        if path.is_dir():
            depth = len(path.parts)
            named = [photo for photo in photos if photo.parts[:depth] == path.parts]
        else:
            named = list(_listed(path, index, side))
        for photo in named:
            found[photo].add(side)
    twice = [photo for photo, sides in found.items() if "train" in sides and len(sides) > 1]
    files.note(twice, "photos are listed both for training and on another side", "They train.")
    sides = {photo: min(own, key=_FIRST_TO_LAST.index) for photo, own in found.items()}
    unlisted = [photo for photo in photos if photo not in sides]
    files.note(unlisted if {*sides.values()} - {"train"} else (), "photos are on no listed side")
    return sides


def _listed(path: Path, index: Namesakes, side: Side) -> Iterator[Path]:
    rows = [row for line in read_text(path).splitlines() if (row := line.strip())]
    missing = []
    for row in rows:
        # A name may hold spaces, or be followed by a label or a mask.
        start = re.match(r'"?(.+?(\.\w{3,4}))(?=[\s,;"])', row)
        is_file = start and start[2].lower() in IMAGE_SUFFIXES
        names = (start[1],) if start and is_file else (row, re.split(r"[\s,;]", row)[0])
        found = next(filter(None, (index.named_in(path, name, side) for name in names)), [])
        missing += [] if found else [row]
        yield from found
    if missing:
        index.files.notes.append(
            f"{len(missing)} rows of {path} name no photo, such as {missing[0][:80]!r}."
        )
