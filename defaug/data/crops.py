"""Cut a frame into equal squares around its defects."""

import random
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from defaug.errors import InputError
from defaug.formats.photo import Photo
from defaug.samples.pixels import Array

CROPS_OF_A_GOOD_FRAME = 4


def crops(
    photo: Photo, size: tuple[int, int], mask: Array | None, side: int, good: str | None, seed: str
) -> list[Photo]:
    if (mask is None or not mask.any()) and photo.label != good:
        raise InputError(
            f"{photo.path}: has no marked defect for data.crop to cut around. If its class is "
            f"free of defects, set data.good={photo.label}."
        )
    chance = random.Random(seed)
    centres = list(_defects(photo, size, mask)) or [
        (photo.label, chance.uniform(0, size[0]), chance.uniform(0, size[1]))
        for _ in range(CROPS_OF_A_GOOD_FRAME)
    ]
    cut: list[Photo] = []
    for label, y, x in centres:
        if not any(crop.label == label and _holds(crop, y, x, side / 8) for crop in cut):
            # Off centre, or a classifier would look for defects only in the middle.
            top, left = (
                max(0, min(round(centre - side * chance.uniform(0.3, 0.7)), length - side))
                for centre, length in zip((y, x), size, strict=True)
            )
            cut.append(replace(photo, label=label, window=(top, left, top + side, left + side)))
    return list(dict.fromkeys(cut))


def _defects(
    photo: Photo, size: tuple[int, int], mask: Array | None
) -> Iterator[tuple[str, float, float]]:
    """Each defect's class, and a (y, x) that lies on it."""
    if photo.shapes and not photo.mask and photo.annotated_size in (None, size):
        for shape in photo.shapes:
            points = np.array(shape.points) * (size[::-1] if shape.relative else 1)
            x, y = points.mean(axis=0) if len(points) == 2 else _most_central(points)
            yield shape.label, y, x
    elif mask is not None:
        found = cv2.findContours(
            np.ascontiguousarray(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        for outline in found[0]:
            x, y = _most_central(outline[:, 0])
            yield photo.label, y, x


def _most_central(points: Array) -> Array:
    central: Array = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
    return central


def _holds(crop: Photo, y: float, x: float, margin: float) -> bool:
    top, left, bottom, right = crop.window or (0, 0, 0, 0)
    return top + margin <= y < bottom - margin and left + margin <= x < right - margin
