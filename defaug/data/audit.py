"""What is in a data set, and what the network will see of it."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch.nn.functional import interpolate, max_pool2d

from defaug.data.load import Photos
from defaug.errors import InputError
from defaug.formats.files import CONTACT_SHEET
from defaug.pictures import grid

SHEET_COLUMNS = 10
SHEET_CELL = 128
SHEET_CLASSES = 60


def audit(photos: Photos) -> dict[str, Any]:
    area = math.prod(photos.spec.size)
    classes, defects = {}, {}
    for label, name in enumerate(photos.classes):
        mine = [(r, f) for r, f in zip(photos.rows, photos.facts, strict=True) if r.label == label]
        classes[name] = {
            "images": len(mine),
            "groups": len({row.group for row, _ in mine} - {""}),
            "masks": sum(row.mask_id is not None for row, _ in mine),
        }
        if kept := sorted(facts.defect_share * area for _, facts in mine if facts.defect_share):
            defects[name] = {"smallest": kept[0], "median": kept[len(kept) // 2]}
    twins = defaultdict(list)
    for row, path in zip(photos.rows, photos.paths, strict=True):
        if row.origin == "real":
            twins[row.id].append(str(path))
    parts = Counter(row.group for row in photos.rows if row.group)
    return {
        "layout": photos.listing.layout,
        "classes": classes,
        "parts": len(parts),
        "largest_part": max(parts.values(), default=0),
        "synthetic": sum(row.origin != "real" for row in photos.rows),
        "sizes": dict(Counter(f"{f.size[1]}x{f.size[0]}" for f in photos.facts).most_common()),
        "depths": Counter(
            f"{f.depth}-bit {'grey' if f.channels == 1 else 'colour'}" for f in photos.facts
        ),
        "white": photos.spec.white if photos.spec.depth == 16 else None,
        "working_size": photos.spec.size,
        "defect_pixels": defects,
        "ignored": [str(path) for path in photos.listing.ignored],
        "broken": list(photos.broken),
        "duplicates": [paths for paths in twins.values() if len(paths) > 1],
        "conflicts": list(photos.conflicts),
        "notes": photos.listing.notes,
    }


def write_contact_sheet(photos: Photos, path: Path) -> None:
    """A row for each class, one photo from each of its first parts, with masks outlined in red."""
    is_among_photos = path.absolute().parent.resolve().is_relative_to(photos.listing.root.resolve())
    if path.suffix.lower() != ".png" or (is_among_photos and path.name != CONTACT_SHEET):
        raise InputError(f"{path}: the contact sheet must be a .png outside the photos' folder.")
    height, width = photos.spec.size
    scale = SHEET_CELL / math.sqrt(height * width)
    cell = max(1, round(height * scale)), max(1, round(width * scale))
    columns = max(2, SHEET_COLUMNS * SHEET_CELL // cell[1])
    strips = []
    for label, name in enumerate(photos.classes[:SHEET_CLASSES]):
        mine = photos.of_class(label)
        batch = mine.with_rows(
            list({row.group or row.id: row for row in mine.rows}.values())[:columns]
        ).batch()
        pixels = interpolate(batch.pixels, cell, mode="area").expand(-1, 3, -1, -1)
        if batch.masks is not None:
            inside = (interpolate(batch.masks, cell, mode="area") > 0).float()
            ring = max_pool2d(inside, 5, 1, 2) > max_pool2d(inside, 3, 1, 1)
            pixels = torch.where(ring, torch.tensor([1.0, 0, 0])[:, None, None], pixels)
        strip = grid(pixels, columns).transpose(1, 2, 0)
        title = Image.new("RGB", (strip.shape[1], 26), "white")
        # The built-in font has Latin letters only, so the number also tells the class.
        text = f"{label + 1}. {name}: {len(mine)} photos, seen at {width} x {height}"
        ImageDraw.Draw(title).text((2, 5), text, "black", ImageFont.load_default(15))
        strips += [np.asarray(title), strip]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.concatenate(strips)).save(path)
