"""Hand samples to the writers of `defaug.formats`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Literal

from defaug.defects import Array
from defaug.formats.coco import write_coco
from defaug.formats.entry import Entry, Outgoing
from defaug.formats.folders import write_folders
from defaug.formats.photo import Side
from defaug.formats.yolo import write_yolo
from defaug.samples.images import Images
from defaug.samples.pixels import to_stored, to_unit
from defaug.samples.sample import Sample

Form = Literal["folders", "coco", "yolo", "yolo-polygons"]


def outgoing(
    sides: Mapping[Side, Images], known: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})
) -> Outgoing:
    """`known` are the files and parts of real photos, by id, from an earlier written set."""
    entries = [_entry(row, images, side) for side, images in sides.items() for row in images.rows]
    real = [row for images in sides.values() for row in images.of_origin("real").rows]
    first = next(iter(sides.values()))
    photos = {min(row.sources): row.name for row in real} | dict(known[0])
    parts = {min(row.sources): row.group for row in real} | dict(known[1])
    return Outgoing(first.classes, first.good, entries, photos, parts)


def write_set(images: Outgoing, folder: Path, form: Form) -> list[str]:
    """Returns notes for the user."""
    if form == "coco":
        return write_coco(images, folder)
    if form != "folders":
        return write_yolo(images, folder, polygons=form == "yolo-polygons")
    # Masks must stay out of the class folders, so with them the set moves down a level.
    has_masks = any(entry.defects() is not None for entry in images.entries)
    write_folders(images, folder / "dataset" if has_masks else folder, folder / "masks")
    return []


def _entry(row: Sample, images: Images, side: Side) -> Entry:
    size, spec = images.size_of(row), images.spec

    def pixels() -> Array:
        stored = row.pixels.at(size)
        if (len(stored), 8 * stored.itemsize) == (spec.channels, spec.depth):
            return stored
        converted: Array = to_stored(to_unit(stored[None], spec), spec)[0]
        return converted

    name = row.photo.path.stem if row.photo and row.origin == "real" else row.stage
    origin = row.origin, row.stage, row.sources, row.made_from
    return Entry(row.id, name, row.label, side, size, pixels, partial(row.defects, size), *origin)
