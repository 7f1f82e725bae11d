"""COCO: one JSON file for many photos."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from defaug.defects import Defect, Size
from defaug.documents import read_json
from defaug.formats import annotation, runs
from defaug.formats.detection import write_detection_set
from defaug.formats.entry import Outgoing
from defaug.formats.photo import Photo, Runs, Shape
from defaug.formats.places import Namesakes, side_in_name, side_of

ANNOTATIONS = "_annotations.coco.json"


def read_coco(document: Path, photos: Namesakes) -> Iterator[Photo]:
    side = side_of(photos.files.parts(document)) or side_in_name(document.stem)
    content = read_json(document)
    with annotation.reading(document, "COCO"):
        names = {category["id"]: category["name"] for category in content["categories"]}
        shapes: dict[Any, list[Shape]] = {image["id"]: [] for image in content["images"]}
        if len(shapes) < len(content["images"]):
            raise ValueError("two images have the same id")
        crowds = set()
        for item in content.get("annotations", ()):
            for key, known in (("image_id", shapes), ("category_id", names)):
                if item[key] not in known:
                    raise ValueError(f"an annotation has the unknown {key} {item[key]!r}")
            shapes[item["image_id"]].append(_shape(item, names[item["category_id"]]))
            if item.get("iscrowd") in (1, "1"):
                crowds.add(item["image_id"])
        crowded = []
        for image in content["images"]:
            name = image["file_name"].replace("\\", "/")
            path = next(iter(photos.named_in(document, name, side)), document.parent / name)
            size = annotation.stated_size(image.get("height"), image.get("width"))
            crowded += [path] * (image["id"] in crowds)
            # Tools list every photo, also those that nobody has looked at.
            mine = tuple(shapes[image["id"]]) or None
            yield Photo(path, "", shapes=mine, annotated_size=size, side=side)
    advice = "Each such region counts as one defect, since it is no background."
    photos.files.note(crowded, "photos have a region marked iscrowd", advice)


def _shape(item: dict[str, Any], label: object) -> Shape:
    drawn, stated = item.get("segmentation") or [], item.get("bbox")
    is_stated = bool(stated and any(map(float, stated)))
    outline = mask = None
    if isinstance(drawn, dict):
        counts, (height, width) = drawn["counts"], map(int, drawn["size"])
        counts = counts if isinstance(counts, str) else tuple(map(int, counts))
        mask = Runs(counts, (height, width), is_frame=True)
        stated = stated if is_stated else runs.extent(mask)
    elif any(drawn):
        pieces = filter(None, drawn) if isinstance(drawn[0], list) else [drawn]
        outline = annotation.polygon(label, *pieces)
        if not is_stated:
            return outline
    x, y, across, down = map(float, stated or item["bbox"])
    box = annotation.box(label, [x, y, x + across, y + down])
    return box._replace(outlines=outline.outlines if outline else (), runs=mask)


def write_coco(outgoing: Outgoing, folder: Path) -> list[str]:
    """A folder for each side, with its images and their JSON. Returns notes for the user."""
    written = write_detection_set(outgoing, folder, "coco", "{side}", _fields)
    categories = [{"id": n, "name": name} for n, name in enumerate(written.categories, 1)]
    for side, images in written.sides.items():
        listed: list[dict[str, Any]] = []
        marked: list[dict[str, Any]] = []
        for number, (name, (height, width), defects) in enumerate(images, 1):
            listed.append({"id": number, "file_name": name, "width": width, "height": height})
            for category, fields in defects:
                ids = {"id": len(marked) + 1, "image_id": number, "category_id": category + 1}
                marked.append(ids | fields)
        content = {"images": listed, "annotations": marked, "categories": categories}
        about = {"info": {"description": "Written by defaug"}, "licenses": []}
        # pycocotools opens the file in the system's own encoding.
        (folder / side / ANNOTATIONS).write_text(json.dumps(about | content), "ascii")
    return written.notes


def _fields(defect: Defect, size: Size) -> dict[str, Any]:
    left, top, right, bottom = defect.box
    width, height = right - left, bottom - top
    fields = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": 0}
    if defect.mask is None:
        return fields
    return fields | {"area": defect.area, "segmentation": runs.in_frame(defect, size)}
