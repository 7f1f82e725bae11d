"""Small annotated files, and what the readers make of them. None of this needs torch."""

import json
from collections import Counter

import numpy as np
from PIL import Image

from defaug.formats.decode import read_pixels
from defaug.formats.marks import read_defects
from defaug.formats.options import Reading
from defaug.formats.recognise import list_photos

BOX = (30.0, 10.0, 40.0, 20.0)
SQUARE = [[30, 10], [40, 10], [40, 20], [30, 20]]


def put(path, content=None):
    """Write pixels, text or JSON. By default, a 48-pixel photo unlike any other."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        chance = np.random.default_rng(list(str(path).encode()[-40:]))
        content = chance.integers(60, 200, (48, 48), np.uint8)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def photos_at(root, folders, count=3, suffix="png"):
    for folder in folders:
        for number in range(count):
            put(root / folder / f"{number}.{suffix}")
    return root


def blot(value=255):
    mask = np.zeros((48, 48, *np.shape(value)), np.uint8)
    mask[10:20, 30:40] = value
    return mask


def listed(path, **options):
    return list_photos(path, Reading(**options))


def counts(path, **options):
    return dict(Counter(photo.label for photo in listed(path, **options).photos))


def notes(path, **options):
    return " ".join(listed(path, **options).notes)


def defects(listing, index=0):
    """A photo's defects as (class, box, pixels in the mask or None), or None if not annotated."""
    photo, names = listing.photos[index], sorted(listing.defect_classes)
    pixels, orientation = read_pixels(photo.path)
    numbers = {name: number for number, name in enumerate(names)}
    found = read_defects(photo, pixels.shape[1:], orientation, numbers)
    if found is None:
        return None
    return [(names[d.label], d.box, None if d.mask is None else d.area) for d in found]


def voc(*boxes):
    tags = ("xmin", "ymin", "xmax", "ymax")
    objects = "".join(
        f"<object><name>{name}</name><bndbox>"
        + "".join(f"<{tag}>{n}</{tag}>" for tag, n in zip(tags, corners, strict=True))
        + "</bndbox></object>"
        for name, *corners in boxes
    )
    return f"<annotation><filename>wrong</filename>{objects}</annotation>"


def labelme(*shapes):
    keys = ("label", "shape_type", "points", "group_id")
    return {"imagePath": "", "shapes": [dict(zip(keys, s, strict=False)) for s in shapes]}


def coco(names, *annotations):
    return {
        "categories": [{"id": 0, "name": "all"}, {"id": 3, "name": "pit"}],
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "annotations": [
            {"image_id": n, "category_id": 3} | item for n, item in enumerate(annotations)
        ],
    }
