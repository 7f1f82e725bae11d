"""labelme: a JSON file for each photo."""

import base64
import io
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from defaug.documents import read_json
from defaug.formats import annotation
from defaug.formats.photo import Photo, Shape
from defaug.formats.runs import runs_of


def read_labelme(path: Path) -> Photo:
    content = read_json(path)
    with annotation.reading(path, "labelme"):
        size = annotation.stated_size(content.get("imageHeight"), content.get("imageWidth"))
        pieces: dict[object, list[Shape]] = defaultdict(list)
        for place, item in enumerate(content["shapes"]):
            shape, group = _shape(item), item.get("group_id")
            is_piece = group is not None and shape.outlines and not shape.is_line
            pieces[(shape.label, group) if is_piece else place].append(shape)
        shapes = tuple(
            annotation.polygon(first.label, *(s.outlines[0] for s in (first, *more)))
            if more
            else first
            for first, *more in pieces.values()
        )
        flag = next((name for name, is_set in (content.get("flags") or {}).items() if is_set), "")
        named = Path(str(content.get("imagePath") or ""))
    if flag and not shapes:
        return Photo(named, flag)
    return Photo(named, "", shapes=shapes, annotated_size=size)


def _shape(item: dict[str, Any]) -> Shape:
    label, kind = item["label"], item.get("shape_type") or "polygon"
    values = [value for x, y in item["points"] for value in (x, y)]
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return annotation.polygon(label, values)
    if kind == "rectangle":
        return annotation.box(label, values)
    if kind in ("line", "linestrip", "point"):
        return annotation.line(label, values)
    if kind == "circle":
        x, y, *rim = annotation.coordinates(values)
        return annotation.ellipse(label, x, y, *[math.dist((x, y), rim)] * 2)
    if kind == "mask":
        try:
            with Image.open(io.BytesIO(base64.b64decode(item["mask"]))) as image:
                mask = np.asarray(image.convert("L")) > 0
        except Image.DecompressionBombError:
            raise ValueError("a mask is too large") from None
        left, top = map(int, annotation.coordinates(values)[:2])
        around = annotation.box(label, [left, top, left + mask.shape[1], top + mask.shape[0]])
        return around._replace(runs=runs_of(mask, left, top))
    raise ValueError(f"defaug cannot read shapes of the type '{kind}'")
