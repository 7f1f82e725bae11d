"""Record where written images came from, so that synthetic ones never pass for real."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, cast, get_args

from defaug.defects import Array, window_of
from defaug.documents import read_json, write_csv, write_json
from defaug.errors import InputError
from defaug.formats.annotation import reading
from defaug.formats.entry import Entry, Outgoing
from defaug.formats.names import DEFECTS, MANIFEST, PROVENANCE, SYNTHETIC_MARK
from defaug.formats.photo import GUESSED, SIDE_NAMES, Derivation, Origin, Photo, Runs, Shape
from defaug.formats.table import table_rows
from defaug.hashing import digest
from defaug.pictures import encode
from defaug.runtime.progress import track
from defaug.runtime.threads import in_threads

FORMAT = 1
MOST_SOURCES_IN_A_CELL = 64
COLUMNS = ("image", "label", "origin", "stage", "sources", "donor", "host", "split")


def write_png(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(pixels))


def write_images(outgoing: Outgoing, names: Sequence[str], folder: Path) -> None:
    def write(named: tuple[str, Entry]) -> None:
        write_png(folder / named[0], named[1].pixels())

    done = in_threads(write, zip(names, outgoing.entries, strict=True))
    for _ in track(done, "Writing images", len(names)):
        pass


def write_manifest(
    outgoing: Outgoing, names: Sequence[str], folder: Path, about: Mapping[str, str]
) -> None:
    cells, lists = {}, {}
    for sources in dict.fromkeys(entry.sources for entry in outgoing.entries):
        cells[sources] = ";".join(ids := sorted(sources))
        if len(ids) > MOST_SOURCES_IN_A_CELL:
            cells[sources] = f"list:{digest(ids)[:10]}"
            lists[cells[sources]] = ids

    def row(name: str, entry: Entry) -> list[str]:
        donor, *hosts = entry.made_from or ("",)
        kind = outgoing.classes[entry.label], entry.origin, entry.stage
        return [name, *kind, cells[entry.sources], donor, ";".join(hosts), entry.side]

    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / MANIFEST, COLUMNS, map(row, names, outgoing.entries))
    good = None if outgoing.good is None else outgoing.classes[outgoing.good]
    known = {"photos": dict(outgoing.photos), "parts": dict(outgoing.parts), "lists": lists}
    write_json(folder / PROVENANCE, {"format": FORMAT, **about, "good": good, **known})


def read_provenance(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The file and the part of each real photo behind a written set, by its id."""
    content = read_json(folder / PROVENANCE)
    with reading(folder / PROVENANCE, "provenance"):
        return dict(content["photos"]), dict(content["parts"])


@dataclass(frozen=True, eq=False)
class Written:
    """A set that defaug wrote."""

    folder: Path
    form: str
    good: str | None
    photos: dict[Path, Photo] = field(default_factory=dict)
    files: set[Path] = field(default_factory=set)
    """Its masks and records."""


class Manifests:
    """Finds the written set that an image lies in. It reads each manifest once."""

    def __init__(self) -> None:
        self._in = cache(_read)
        self._above = cache(self._find)

    def _find(self, folder: str) -> Written | None:
        here = Path(folder)
        places = [here, *here.absolute().parents[:2]]
        return next(filter(None, map(self._in, places)), None)

    def around(self, folder: Path) -> Written | None:
        return self._above(str(folder))

    def of(self, image: Path) -> Written | None:
        written = self._above(str(image).rpartition(os.sep)[0])
        return written if written and image in written.photos else None

    def good_class(self, photos: Iterable[Photo]) -> str | None:
        names = {written.good for photo in photos if (written := self.of(photo.path))}
        return names.pop() if len(names) == 1 else None

    def recognised(self, photo: Photo) -> Photo:
        """With what its manifest knows, where a user's own table or file has not said otherwise."""
        if written := self.of(photo.path):
            known = written.photos[photo.path]
            if photo.shapes is None and not photo.mask:
                shapes = known.shapes and tuple(
                    shape._replace(label=photo.label) if shape.label == known.label else shape
                    for shape in known.shapes
                )
                size = known.annotated_size
                photo = replace(photo, mask=known.mask, shapes=shapes, annotated_size=size)
            hints = tuple(dict.fromkeys((*photo.hints, *known.hints)))
            group = photo.group or known.group
            return replace(photo, group=group, hints=hints, derivation=known.derivation)
        if SYNTHETIC_MARK in photo.path.name:
            return replace(photo, derivation=Derivation("generated", "unknown", None))
        return photo


def _read(folder: Path) -> Written | None:
    path = folder / MANIFEST
    if not os.path.isfile(path):  # noqa: PTH113 - a folder above the photos may be closed to us
        return None
    try:
        rows = list(table_rows(path, ("image", "label", "origin", "sources")))
    except InputError:
        if (folder / PROVENANCE).is_file():
            raise
        return None  # a user's own table
    about, defects = _if_there(folder / PROVENANCE), _if_there(folder / DEFECTS)
    with reading(folder / PROVENANCE, "provenance"):
        lost_form = "yolo" if (folder / "data.yaml").is_file() else "folders"
        written = Written(folder, about.get("form", lost_form), about.get("good"))
        masks = folder / about["masks"] if "masks" in about else None
        derive = _derivations(about)
    written.files.update(folder / name for name in (MANIFEST, PROVENANCE, DEFECTS))
    is_split = any(row.get("split", "") not in ("", "train") for _, row in rows)
    for line, row in rows:
        with reading(f"{path}, line {line}", "in a manifest"):
            side = SIDE_NAMES.get(row.get("split", "")) if is_split else None
            derivation = derive(row)
            photo = Photo(folder / row["image"], row["label"], side=side, derivation=derivation)
        if derivation.origin == "real" and (part := min(derivation.parts, default=None)):
            is_guess = part.startswith(GUESSED)
            photo = replace(photo, hints=(part,)) if is_guess else replace(photo, group=part)
        if masks and (mask := Path(os.path.normpath(masks / row["image"]))).is_file():
            written.files.add(mask)
            photo = replace(photo, mask=mask)
        with reading(folder / DEFECTS, "as a list of defects"):
            if stored := defects.get("images", {}).get(row["image"]):
                (height, width), items = stored
                shapes = tuple(_shape(defects["classes"], *item) for item in items)
                photo = replace(photo, mask=None, shapes=shapes, annotated_size=(height, width))
        written.photos[photo.path] = photo
    return written


def _if_there(path: Path) -> Any:
    return read_json(path) if path.is_file() else {}


def _derivations(about: dict[str, Any]) -> Callable[[dict[str, str]], Derivation]:
    lists = {name: frozenset(ids) for name, ids in about.get("lists", {}).items()}
    parts = {id: str(part) for id, part in about.get("parts", {}).items() if part}

    @cache
    def behind(cell: str) -> tuple[frozenset[str] | None, frozenset[str]]:
        ids = lists.get(cell) if cell.startswith("list:") else frozenset(cell.split(";")) - {""}
        return ids, frozenset(parts[id] for id in ids or () if id in parts)

    def derive(row: dict[str, str]) -> Derivation:
        if row["origin"] not in get_args(Origin):
            raise ValueError(f"unknown origin '{row['origin']}'")
        made_from = filter(None, (row.get("donor", ""), *row.get("host", "").split(";")))
        origin, stage = cast(Origin, row["origin"]), row.get("stage", "")
        return Derivation(origin, stage, *behind(row.get("sources", "")), tuple(made_from))

    return derive


def _shape(classes: list[str], label: int, edges: list[float], counts: str | None) -> Shape:
    """One item of `Defects.encoded`."""
    left, top, right, bottom = map(float, edges)
    x, y, x_end, y_end = window_of(box := (left, top, right, bottom))
    runs = None if counts is None else Runs(str(counts), (y_end - y, x_end - x), x, y)
    return Shape(str(classes[label]), box, runs=runs)
