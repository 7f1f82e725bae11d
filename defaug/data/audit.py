"""What is in a data set."""

import math
from collections import Counter, defaultdict
from typing import Any

from defaug.data.load import Photos
from defaug.formats.photo import GUESSED


def audit(photos: Photos) -> dict[str, Any]:
    area = math.prod(photos.spec.size)
    classes, defects = {}, {}
    for label, name in enumerate(photos.classes):
        mine = photos.of_class(label).rows
        classes[name] = {
            "images": len(mine),
            "groups": len({row.group for row in mine} - {""}),
            "masks": sum(row.defect_share > 0 for row in mine),
        }
        if kept := sorted(row.defect_share * area for row in mine if row.defect_share):
            defects[name] = {"smallest": kept[0], "median": kept[len(kept) // 2]}
    twins = defaultdict(list)
    for row in photos.of_origin("real").rows:
        twins[row.id].append(row.name)
    marked = Counter(item.label for row in photos.rows for item in row.defects() or ())
    parts = Counter(row.group for row in photos.rows if row.group)
    return {
        "layout": photos.listing.layout,
        "classes": classes,
        "parts": len(parts),
        "largest_part": max(parts.values(), default=0),
        "synthetic": sum(row.origin != "real" for row in photos.rows),
        "defects": {photos.classes[label]: marked[label] for label in sorted(marked)},
        "good": None if photos.good is None else photos.classes[photos.good],
        "parts_named": not any(part.startswith(GUESSED) for part in parts),
        "sizes": dict(Counter(f"{r.size[1]}x{r.size[0]}" for r in photos.rows).most_common()),
        "depths": Counter(
            f"{pixels.depth}-bit {'grey' if pixels.shape[0] == 1 else 'colour'}"
            for pixels in (row.pixels for row in photos.rows)
        ),
        "white": photos.spec.white if photos.spec.depth == 16 else None,
        "working_size": photos.spec.size,
        "defect_pixels": defects,
        "ignored": [str(path) for path in photos.listing.ignored],
        "broken": list(photos.broken),
        "duplicates": [paths for paths in twins.values() if len(paths) > 1],
        "conflicts": list(photos.conflicts),
        "notes": [photos.about_good, *photos.listing.notes],
    }
