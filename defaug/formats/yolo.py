"""YOLO: a text file for each photo, and a data.yaml or a list that names the classes."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from defaug.defects import Defect, Size
from defaug.documents import read_text, read_yaml
from defaug.errors import InputError
from defaug.formats import annotation
from defaug.formats.detection import write_detection_set
from defaug.formats.entry import Outgoing
from defaug.formats.files import Files, walk
from defaug.formats.photo import SIDE_NAMES, Photo, Shape, Side
from defaug.formats.places import Namesakes

YAML = (".yaml", ".yml")


class _Classes(NamedTuple):
    names: dict[int, str]
    has_keypoints: bool = False


def read_yolo(documents: list[Path], photos: Namesakes, class_lists: list[Path]) -> list[Photo]:
    """Each label file takes its names from the nearest list, since batches may number their own."""
    files, read_classes = photos.files, cache(_read_classes)
    if not class_lists:
        raise InputError(
            f"{files.root}: has YOLO labels, but no data.yaml with the classes' names."
        )
    ranked = sorted(class_lists, key=lambda path: path.suffix.lower() not in YAML)
    homes = {path.parent: path for path in reversed(ranked)}

    @cache
    def classes_in(folders: tuple[str, ...]) -> _Classes:
        folder = files.root.joinpath(*folders)
        if above := next((homes[f] for f in (folder, *folder.parents) if f in homes), None):
            return read_classes(above)
        if other := next((p for p in ranked if read_classes(p) != read_classes(ranked[0])), None):
            raise InputError(f"{folder}: its classes may be those of {ranked[0]} or of {other}.")
        return read_classes(ranked[0])

    def read(path: Path) -> Photo:
        classes, shapes = classes_in(files.parts(path)), []
        for number, row in enumerate(read_text(path, annotation.MOST_BYTES_A_PHOTO).splitlines()):
            if row.strip():
                with annotation.reading(f"{path}, line {number + 1}", "YOLO"):
                    shapes.append(_shape(row, classes))
        return Photo(Path(), "", shapes=tuple(shapes))

    files.used.update(class_lists)
    return annotation.from_sidecars(documents, photos, read)


def _read_classes(path: Path) -> _Classes:
    with annotation.reading(path, "YOLO"):
        is_yaml = path.suffix.lower() in YAML
        content = read_yaml(path) if is_yaml else {"names": read_text(path).strip().splitlines()}
        if not isinstance(given := content["names"], dict | list):
            raise ValueError("names must be a list, or map numbers to names")
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        names = {int(number): "" if name is None else str(name).strip() for number, name in pairs}
        return _Classes(names, "kpt_shape" in content)


def _shape(row: str, classes: _Classes) -> Shape:
    number, *values = map(float, row.split())
    if not (name := classes.names.get(int(number))) or number % 1:
        raise ValueError(f"class {number:g} has no name")
    seen = set(values[6::3])
    has_flags = len(values) % 3 == 1 and seen <= {0, 1, 2} and (2 in seen or len(values) % 2)
    if classes.has_keypoints or has_flags:
        values = values[:4]  # a pose: its box, and then keypoints
    if len(values) < 4 or len(values) % 2:
        raise ValueError("a row is a class and then a box's four numbers, or a polygon's points")
    if not all(-0.01 <= value <= 1.01 for value in values):
        raise ValueError("coordinates must lie between 0 and 1")
    if len(values) > 4:
        return annotation.polygon(name, values, relative=True)
    x, y, width, height = values
    corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return Shape(name, corners, relative=True)


def stated_sides(yaml: Path) -> list[tuple[Side, Path]]:
    """The folders and lists of photos that a data.yaml names. Its `download` is never run."""
    content: dict[Any, Any] = read_yaml(yaml)
    found = []
    with annotation.reading(yaml, "YOLO"):
        here, base = yaml.parent, Path(str(content.get("path") or "").replace("\\", "/"))
        # A copy of a set keeps the absolute path of its original, so its own photos come first.
        bases = [here, base] if base.is_absolute() else [here / base, here, here.parent / base]
        for key, value in content.items():
            if side := SIDE_NAMES.get(key):
                for entry in filter(None, value if isinstance(value, list) else [value]):
                    name = str(entry).replace("\\", "/")
                    # Roboflow writes ../train/images for a folder beside the YAML.
                    tries = [b / n for n in (name.removeprefix("../"), name) for b in bases]
                    if path := next(filter(Path.exists, tries), None):
                        found.append((side, Path(os.path.normpath(path))))
    return found


def with_outside(files: Files, yaml: Path) -> Files:
    """Add the photos and labels that a data.yaml names outside its own folder."""
    folders, lists = set(), []
    for _, path in stated_sides(yaml):
        if path.is_dir():
            folders.add(path)
        else:
            lists.append(path)
            rows = filter(None, map(str.strip, read_text(path).splitlines()))
            homes = {os.path.normpath((path.parent / row).parent) for row in rows}
            folders.update(filter(Path.is_dir, map(Path, homes)))
    if not (outside := {folder for folder in folders if not folder.is_relative_to(files.root)}):
        return files
    if any(folder.is_relative_to(files.root) for folder in folders) or not files.images:
        outside |= {Path(re.sub(r"(.*[/\\])images\b", r"\1labels", str(f))) for f in outside}
        walked = [files, *(walk(folder) for folder in sorted(outside) if folder.is_dir())]
        root = Path(os.path.commonpath([*lists, *(each.root for each in walked)]))
        images = dict.fromkeys(path for each in walked for path in each.images)
        others = dict.fromkeys([*(path for each in walked for path in each.others), *lists])
        return Files(root, [*images], [*others], [p for each in walked for p in each.ignored])
    files.note(sorted(outside), f"folders that {yaml.name} names lie elsewhere and were not read")
    return files


def write_yolo(outgoing: Outgoing, folder: Path, polygons: bool = False) -> list[str]:
    """Ultralytics' layout, with boxes or else polygons. Returns notes for the user."""
    describe = _polygon_row if polygons else _box_row
    written = write_detection_set(outgoing, folder, "yolo", "images/{side}", describe)
    for side, images in written.sides.items():
        (labels := folder / "labels" / side).mkdir(parents=True, exist_ok=True)
        for name, _, defects in images:
            rows = "".join(f"{category} {row}\n" for category, row in defects)
            (labels / name).with_suffix(".txt").write_text(rows, "ascii", newline="\n")
    # Without a `path`, Ultralytics looks beside the YAML, wherever it is run from.
    homes = {side: f"images/{side}" for side in ("train", "val", "test") if side in written.sides}
    stand_in = next(iter(homes.values()))
    for side in ("train", "val"):
        if side not in homes:
            written.notes.append(
                f"There is no {side} side, which Ultralytics needs, so data.yaml gives {stand_in} "
                "for it. Validation scores will be too high."
            )
    sides = {"train": stand_in, "val": stand_in, **homes}
    # Other tools read YAML 1.1, in which a bare NO is false and 01 is a number.
    names = (json.dumps(name, ensure_ascii=False) for name in written.categories)
    lines = [*(f"{side}: {home}" for side, home in sides.items()), "names:"]
    lines += [f"  {number}: {name}" for number, name in enumerate(names)]
    (folder / "data.yaml").write_text("\n".join(lines) + "\n", "utf-8")
    return written.notes


def _box_row(defect: Defect, size: Size) -> str:
    left, top, right, bottom = defect.box
    return _row([[(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]], size)


def _polygon_row(defect: Defect, size: Size) -> str:
    left, top, right, bottom = defect.box
    if defect.mask is None or not defect.mask.any():
        return _row([[left, top], [right, top], [right, bottom], [left, bottom]], size)
    # Traced at twice the size, an outline runs along the pixels' edges and not their centres.
    doubled = defect.mask.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    traced = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    first, *others = ((outline[:, 0] + 1) // 2 + defect.window[:2] for outline in traced)
    # A row holds one polygon, so each hole or further piece hangs on a bridge of no width.
    bridged = [piece for other in others for piece in (first[:1], other, other[:1])]
    return _row(np.concatenate([first, *bridged]), size)


def _row(points: Any, size: Size) -> str:
    values = (np.asarray(points) / size[::-1]).ravel().tolist()
    return " ".join(np.format_float_positional(value, 11, trim="0") for value in values)
