"""Layouts with boxes or polygons: VOC, YOLO and COCO."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from defaug.documents import read_bytes, read_json, read_text, read_yaml
from defaug.errors import InputError
from defaug.formats.files import Files, Listing
from defaug.formats.folders import class_folder, class_folders, name_prefix
from defaug.formats.masks import pair_masks
from defaug.formats.options import Reading
from defaug.formats.photo import SIDE_NAMES, Photo, Shape

MOST_BYTES_A_PHOTO = 16 << 20
_YOLO_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")


def formats_in(files: Files) -> list[str]:
    stems = {path.stem.lower() for path in files.images}
    matching = [path for path in files.others if path.stem.lower() in stems]
    xml = [path for path in matching if path.suffix.lower() == ".xml"][:20]
    has_text = any(path.suffix.lower() == ".txt" for path in matching)
    has_labels = any("labels" in map(str.lower, files.parts(path)) for path in files.others)
    found = {
        "voc": any(b"<annotation" in read_bytes(path).replace(b"\0", b"") for path in xml),
        "yolo": has_text and (has_labels or bool(_yolo_names(files))),
        "coco": bool(coco_files(files)),
    }
    return [name for name, present in found.items() if present]


def coco_files(files: Files) -> list[Path]:
    pattern = re.compile(r"(instances.*|.*coco.*|annotations|result)\.json", re.IGNORECASE)
    return [path for path in files.others if pattern.fullmatch(path.name)]


def read_voc(files: Files, options: Reading) -> Listing:
    photos = []
    for path, xml in _sidecars(files, ".xml").items():
        photo = Photo(path, "", side=files.side(path))
        if xml:
            with _reading(xml, "VOC"):
                data = read_bytes(xml, MOST_BYTES_A_PHOTO)
                if b"<!ENTITY" in data:
                    raise ValueError("it defines entities")
                root = ElementTree.fromstring(data)
                size = [root.findtext(f"size/{name}") or 0 for name in ("height", "width")]
                shapes = tuple(map(_voc_box, root.iterfind("object")))
                photo = replace(photo, shapes=shapes, annotated_size=_size(*size))
        photos.append(photo)
    return _labelled("voc", files, photos, options)


def _voc_box(item: ElementTree.Element) -> Shape:
    def text(name: str) -> str:
        if not (value := (item.findtext(name) or "").strip()):
            raise KeyError(name)
        return value

    left, top, right, bottom = (
        float(text(f"bndbox/{n}")) for n in ("xmin", "ymin", "xmax", "ymax")
    )
    return Shape(text("name"), _points([left - 1, top - 1, right, bottom]))  # VOC counts from 1


def read_yolo(files: Files, options: Reading, names_file: Path | None = None) -> Listing:
    """Photos are found beside their labels, so the YAML's paths and `download` go unread."""
    if not (names_file := names_file or _yolo_names(files)):
        raise InputError(f"{files.root}: has YOLO labels, but no data.yaml to name the classes.")
    with _reading(names_file, "YOLO"):
        is_yaml = names_file.suffix.lower() in (".yaml", ".yml")
        given = read_yaml(names_file)["names"] if is_yaml else read_text(names_file).splitlines()
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        names = {int(number): str(name).strip() for number, name in pairs}
    photos = []
    for path, labels in _sidecars(files, ".txt").items():
        photo = Photo(path, "", side=files.side(path))
        if labels:
            lines = enumerate(read_text(labels, MOST_BYTES_A_PHOTO).splitlines(), 1)
            shapes = (_yolo_shape(t, names, f"{labels}, line {n}") for n, t in lines if t.strip())
            photo = replace(photo, shapes=tuple(shapes))
        photos.append(photo)
    return _labelled("yolo", files, photos, options)


def _yolo_names(files: Files) -> Path | None:
    return next((p for name in _YOLO_NAMES for p in files.others if p.name.lower() == name), None)


def _yolo_shape(line: str, names: dict[int, str], where: str) -> Shape:
    with _reading(where, "YOLO"):
        number, *values = map(float, line.split())
        if number not in names:
            raise ValueError(f"class {number:g} has no name")
        if not all(-0.01 <= value <= 1.01 for value in values):
            raise ValueError("coordinates must lie between 0 and 1")
        if len(values) == 4:
            x, y, width, height = values
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return Shape(names[int(number)], _points(values), relative=True)


def read_coco(files: Files, documents: list[Path], options: Reading) -> Listing:
    if not documents:
        raise InputError(f"{files.root}: holds no COCO file, such as instances_train.json.")
    by_name = defaultdict(list)
    for path in files.images:
        by_name[path.name].append(path)
    photos = []
    for document in documents:
        words = re.findall("[a-z]+", document.stem.lower())
        side = files.side(document) or next((SIDE_NAMES[w] for w in words if w in SIDE_NAMES), None)
        content = read_json(document)
        with _reading(document, "COCO"):
            names = {category["id"]: str(category["name"]) for category in content["categories"]}
            shapes: dict[Any, list[Shape]] = {image["id"]: [] for image in content["images"]}
            for item in content["annotations"]:
                shapes[item["image_id"]] += _coco_shapes(item, names[item["category_id"]])
            for image in content["images"]:
                name = Path(image["file_name"].replace("\\", "/"))
                found = [p for p in by_name[name.name] if files.side(p) in (side, None)]
                if len(found) > 1:
                    found = [p for p in found if p.parts[-len(name.parts) :] == name.parts]
                found = found or by_name[name.name]
                path = found[0] if len(found) == 1 else document.parent / name
                size = _size(image.get("height", 0), image.get("width", 0))
                mine = tuple(shapes[image["id"]])
                photos.append(Photo(path, "", shapes=mine, annotated_size=size, side=side))
    listed = {photo.path for photo in photos}
    homes = {photo.path.parent: photo.side for photo in photos}
    for path in pair_masks(files)[0]:
        if path not in listed and path.parent in homes:
            photos.append(Photo(path, "", side=homes[path.parent]))
    return _labelled("coco", files, photos, options)


def _coco_shapes(item: dict[str, Any], label: str) -> list[Shape]:
    outlines = item.get("segmentation")
    if isinstance(outlines, list) and any(outlines):
        return [Shape(label, _points(outline)) for outline in outlines if outline]
    x, y, width, height = map(float, item["bbox"])
    return [Shape(label, _points([x, y, x + width, y + height]))]


def _points(values: Iterable[float]) -> tuple[tuple[float, float], ...]:
    numbers = [float(value) for value in values]
    if len(numbers) < 4 or len(numbers) % 2 or not all(abs(n) < 1e6 for n in numbers):
        raise ValueError("a shape needs two or more points, each an x and a y")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    size = int(float(height)), int(float(width))
    return size if min(size) > 0 else None


@contextmanager
def _reading(where: object, kind: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{where}: is not valid {kind}: {error} is missing.") from None
    except LookupError as error:
        raise InputError(f"{where}: {error}. Save it as UTF-8.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, ElementTree.ParseError) as error:
        raise InputError(f"{where}: is not valid {kind}: {error}.") from None


def _sidecars(files: Files, suffix: str) -> dict[Path, Path | None]:
    """Each photo's annotation file: the one with its stem, and the most folders in common."""
    by_stem = defaultdict(list)
    for path in files.others:
        if path.suffix.lower() == suffix:
            by_stem[path.stem.lower()].append(path)
    photos = list(pair_masks(files)[0])
    namesakes = defaultdict(list)
    for path in photos:
        namesakes[path.stem.lower()].append(path)

    def closest(path: Path, among: list[Path]) -> Path | None:
        mine = set(files.parts(path))
        return max(among, key=lambda other: len(mine & set(files.parts(other))), default=None)

    found = {path: closest(path, by_stem[path.stem.lower()]) for path in photos}
    return {
        p: s if s and closest(s, namesakes[p.stem.lower()]) == p else None for p, s in found.items()
    }


def _labelled(layout: str, files: Files, photos: list[Photo], options: Reading) -> Listing:
    """Give each photo one label: from its name or folder, else from its largest defect class."""
    named = {shape.label for photo in photos for shape in photo.shapes or ()}
    folders = class_folders(files)
    by_folder = len(folders) > 1 and bool(folders & named)
    good = options.good or "good"
    has_sides = len({photo.side for photo in photos}) > 1
    kept, bare = [], []
    for photo in photos:
        label = class_folder(files, photo.path) if by_folder else None
        if not label and (prefix := name_prefix(photo.path)) in (*named, options.good):
            label = prefix
        if not label and photo.shapes:
            label = _largest_class(photo.shapes)
        if not label:
            bare.append(photo.path)
        if label or options.unannotated == "good":
            label = label or good
            shapes = photo.shapes or (() if label == good else None)
            side = photo.side if has_sides else None
            kept.append(replace(photo, label=label, shapes=shapes, side=side))
    flawed = {class_folder(files, photo.path) for photo in photos if photo.shapes}
    if len(folders) > 1 and options.unannotated != "skip":
        for path in bare:
            if (folder := class_folder(files, path)) in flawed and len(flawed) < len(folders):
                raise InputError(
                    f"{path}: has no annotation, but lies among the defects in '{folder}'. Set "
                    "data.layout=folders to take classes from folders, or data.unannotated=skip."
                )
    if bare and options.unannotated is None:
        raise InputError(
            f"{len(bare)} photos have no annotation, such as {bare[0]}. Set data.unannotated=good "
            "if they are free of defects, or data.unannotated=skip if they are unlabelled."
        )
    mixed = sum(len({shape.label for shape in photo.shapes or ()}) > 1 for photo in kept)
    notes = []
    if mixed and not options.crop:
        notes.append(
            f"{mixed} photos show several classes. Each takes the class in its folder or file "
            "name, or else the one with the largest area."
        )
    skipped = bare if options.unannotated == "skip" else []
    known_good = good if bare and not skipped else None
    return Listing(layout, files.root, kept, [*files.ignored, *skipped], known_good, notes)


def _largest_class(shapes: tuple[Shape, ...]) -> str:
    areas: dict[str, float] = defaultdict(float)
    for shape in shapes:
        extents = (max(axis) - min(axis) for axis in zip(*shape.points, strict=True))
        areas[shape.label] += math.prod(extents)
    return max(sorted(areas), key=areas.__getitem__)
