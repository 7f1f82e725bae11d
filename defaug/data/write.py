"""Write images as class folders, with a manifest of where each came from."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from defaug.documents import read_json, write_csv, write_json
from defaug.formats.manifest import MANIFEST, PROVENANCE, SYNTHETIC_MARK
from defaug.hashing import digest
from defaug.pictures import write_png
from defaug.runtime.progress import track
from defaug.runtime.threads import in_threads
from defaug.samples.images import Images, Row
from defaug.samples.pixels import to_stored, to_unit

FORMAT = 1
MOST_SOURCES_IN_A_CELL = 64
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|manifest\.csv|provenance\.json", re.I)


def safe_name(text: str) -> str:
    """A file name on any system, and a different one for each text."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)
    if _RESERVED.fullmatch(name):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    return name if len(name.encode()) <= 120 else f"{name[:24]}-{digest(text)[:8]}"


def file_names(images: Images) -> list[str]:
    """Each row's path in a written set. It depends on the row's pixels, not on its place."""
    seen: Counter[str] = Counter()
    folders = [safe_name(name) for name in images.classes]
    names = []
    for row in images.rows:
        start = row.photo.path.stem if row.photo and row.origin == "real" else row.stage
        stem = f"{folders[row.label]}/{safe_name(start)}-{short_id(row)}"
        seen[stem] += 1
        copy = f"-{seen[stem]}" if seen[stem] > 1 else ""
        mark = "" if row.origin == "real" else SYNTHETIC_MARK
        names.append(f"{stem}{copy}{mark}.png")
    return names


def short_id(row: Row) -> str:
    return row.id[:10]


def write_dataset(images: Images, folder: Path, masks: Path, parent: Path | None = None) -> None:
    """Masks go to a folder of their own, since a class-folder reader would take them as photos.

    `parent` is the written set whose real photos these images descend from, if they hold none.
    """
    names = file_names(images)
    folder.mkdir(parents=True, exist_ok=True)
    for name in {name.partition("/")[0] for name in names}:
        (folder / name).mkdir(exist_ok=True)

    def write(index: int) -> None:
        row, spec = images.rows[index], images.spec
        stored = row.block.pixels[row.index]
        if (len(stored), 8 * stored.itemsize) != (spec.channels, spec.depth):
            stored = to_stored(to_unit(stored[None], spec), spec)[0]
        write_png(folder / names[index], stored)
        if row.mask_id and row.block.masks is not None:
            (masks / names[index]).parent.mkdir(parents=True, exist_ok=True)
            write_png(masks / names[index], 255 * row.block.masks[row.index][None])

    for _ in track(in_threads(write, range(len(images))), "Writing images", len(images)):
        pass
    _write_manifest(images, names, folder, masks, read_json(parent / PROVENANCE) if parent else {})


def _write_manifest(
    images: Images, names: list[str], folder: Path, masks: Path, inherited: dict[str, Any]
) -> None:
    cells, lists = {}, {}
    for sources in dict.fromkeys(row.sources for row in images.rows):
        cells[sources] = ";".join(ids := sorted(sources))
        if len(ids) > MOST_SOURCES_IN_A_CELL:
            cells[sources] = f"list:{digest(ids)[:10]}"
            lists[cells[sources]] = ids
    write_csv(
        folder / MANIFEST,
        ["image", "label", "origin", "stage", "sources"],
        (
            [name, images.classes[row.label], row.origin, row.stage, cells[row.sources]]
            for name, row in zip(names, images.rows, strict=True)
        ),
    )
    real = [row for row in images.rows if row.origin == "real"]
    provenance = {
        "format": FORMAT,
        "masks": Path(os.path.relpath(masks, folder)).as_posix(),
        "photos": inherited.get("photos")
        or {cells[row.sources]: str(row.photo.path) for row in real if row.photo},
        "parts": inherited.get("parts") or {cells[row.sources]: row.group for row in real},
        "lists": lists,
    }
    write_json(folder / PROVENANCE, provenance)
