"""What the COCO and YOLO writers share: the choice of images and classes, and their provenance."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from defaug.defects import Defect, Size
from defaug.errors import InputError
from defaug.formats.entry import Entry, Outgoing
from defaug.formats.manifest import write_images, write_manifest
from defaug.formats.names import file_names
from defaug.formats.photo import Side
from defaug.runtime.threads import in_threads

T = TypeVar("T")


@dataclass(frozen=True)
class DetectionSet(Generic[T]):
    categories: list[str]
    sides: dict[Side, list[tuple[str, Size, list[tuple[int, T]]]]]
    """Each image's file name and size, and each defect's category from 0 with its description."""
    notes: list[str]


def write_detection_set(
    outgoing: Outgoing, folder: Path, form: str, home: str, describe: Callable[[Defect, Size], T]
) -> DetectionSet[T]:
    """Write all but the labels. `home` is the images' folder, with `{side}` in it."""

    def described(entry: Entry) -> list[tuple[int, T]]:
        return [(defect.label, describe(defect, entry.size)) for defect in entry.defects() or ()]

    good, every = outgoing.good, in_threads(described, outgoing.entries)
    kept = [
        (entry, defects)
        for entry, defects in zip(outgoing.entries, every, strict=True)
        if entry.label == good or any(label != good for label, _ in defects)
    ]
    boxed = {label for _, defects in kept for label, _ in defects}
    if not boxed:
        raise InputError(
            f"no image has a box or a mask, and the {form.upper()} form needs them. Annotate the "
            "photos and use stages that keep the annotations, or write class folders."
        )
    labels = [label for label in range(len(outgoing.classes)) if label != good or good in boxed]
    chosen = replace(outgoing, entries=[entry for entry, _ in kept])
    names = file_names(chosen, lambda entry: home.format(side=entry.side))
    write_images(chosen, names, folder)
    write_manifest(chosen, names, folder, {"form": form})

    categories = {label: category for category, label in enumerate(labels)}
    written = DetectionSet[T]([outgoing.classes[label] for label in labels], defaultdict(list), [])
    for name, (entry, defects) in zip(names, kept, strict=True):
        numbered = [(categories[label], description) for label, description in defects]
        written.sides[entry.side].append((name.rpartition("/")[2], entry.size, numbered))
    if left_out := len(outgoing.entries) - len(kept):
        written.notes.append(
            f"{left_out} images of defect classes have no box and were left out, since a detector "
            "would learn them as background."
        )
    return written
