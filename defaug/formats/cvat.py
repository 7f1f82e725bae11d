"""CVAT for images: one XML file for many photos."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from defaug.errors import InputError
from defaug.formats import annotation
from defaug.formats.decode import MOST_PIXELS
from defaug.formats.photo import Photo, Shape
from defaug.formats.places import Namesakes, side_in_name, side_of
from defaug.formats.runs import runs_of


def read_cvat(document: Path, photos: Namesakes) -> list[Photo]:
    found = []
    own_side = side_of(photos.files.parts(document)) or side_in_name(document.stem)
    with annotation.reading(document, "CVAT"):
        root = annotation.read_xml(document)
        if root.find("track") is not None:
            raise InputError(f"{document}: holds video tracks. Export it as 'CVAT for images'.")
        for image in root.iterfind("image"):
            name, side = image.attrib["name"], side_in_name(image.get("subset", "")) or own_side
            path = next(iter(photos.named_in(document, name, side)), document.parent / name)
            tag = next((item.attrib["label"] for item in image.iterfind("tag")), "")
            # CVAT lists every photo of a task, also those that nobody has looked at.
            shapes = tuple(_shape(item) for item in image if item.tag != "tag") or None
            size = annotation.stated_size(image.get("height"), image.get("width"))
            label = "" if shapes else tag
            found.append(Photo(path, label, shapes=shapes, annotated_size=size, side=side))
    return found


def _shape(item: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(item.attrib[name]) for name in names]

    label, turn = item.attrib["label"], math.radians(float(item.get("rotation", 0)))
    if item.tag == "box":
        left, top, right, bottom = corners = numbers("xtl", "ytl", "xbr", "ybr")
        centre = (left + right) / 2, (top + bottom) / 2
        if turn:
            return annotation.turned_box(label, *centre, right - left, bottom - top, turn)
        return annotation.box(label, corners)
    if item.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return annotation.ellipse(label, x, y, across, down, turn)
    if item.tag in ("polygon", "polyline", "points"):
        values = re.split("[,;]", item.attrib["points"])
        if item.tag == "points":
            dots = tuple((*dot, *dot) for dot in np.reshape(values, (-1, 2)).astype(float).tolist())
            return annotation.line(label, values)._replace(outlines=dots)
        return (annotation.polygon if item.tag == "polygon" else annotation.line)(label, values)
    if item.tag == "mask":
        x, y, width, height = map(int, numbers("left", "top", "width", "height"))
        counts = [int(count) for count in item.attrib["rle"].split(",")]
        if not sum(counts) == width * height <= MOST_PIXELS:
            raise ValueError("a mask's run lengths do not fill its box")
        mask = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)
        around = annotation.box(label, [x, y, x + width, y + height])
        return around._replace(runs=runs_of(mask, x, y))
    raise ValueError(f"defaug cannot read shapes of the type '{item.tag}'")
