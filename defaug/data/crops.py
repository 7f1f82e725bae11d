"""Cut a frame into equal squares around its defects."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from defaug.defects import Defect, Defects
from defaug.hashing import digest
from defaug.samples.sample import Sample
from defaug.samples.store import PhotoPixels, Window

CROPS_OF_A_GOOD_FRAME = 4


def crops(frame: Sample, side: int, good: int | None) -> Iterator[Sample]:
    assert isinstance(frame.pixels, PhotoPixels)
    defects = frame.defects()
    boxes = np.empty((0, 4)) if defects is None else defects.boxes
    for label, window in dict.fromkeys(_windows(frame, side, good)):
        top, left, bottom, right = window
        size, inside = (bottom - top, right - left), None
        if defects is not None:
            near = ((boxes[:, :2] < (right, bottom)) & (boxes[:, 2:] > (left, top))).all(1)
            inside = Defects(
                frame.size, [defects[i] for i in np.flatnonzero(near).tolist()]
            ).cropped(*window)
        identity = digest(frame.id, window)[:16]
        yield replace(
            frame,
            id=identity,
            label=label,
            pixels=replace(frame.pixels, shape=(frame.pixels.shape[0], *size), window=window),
            marks=None if inside is None else inside.encoded(),
            defect_share=inside.without(good).share if inside else 0,
            sources=frame.sources if frame.sources != {frame.id} else frozenset([identity]),
        )


def _windows(frame: Sample, side: int, good: int | None) -> Iterator[tuple[int, Window]]:
    chance, (height, width) = random.Random(frame.id), frame.size
    flaws = [item for item in frame.defects() or () if item.label != good]
    centres = [(item.label, *_centre(item)) for item in flaws] or [
        (frame.label, chance.uniform(0, height), chance.uniform(0, width))
        for _ in range(CROPS_OF_A_GOOD_FRAME)
    ]
    corners: dict[tuple[float, ...], list[tuple[int, int]]] = defaultdict(list)
    for label, y, x in centres:
        cells = product([label], *((at // side - 1, at // side) for at in (y, x)))
        earlier = (corner for cell in cells for corner in corners[cell])
        margin = side / 8
        if not any(
            margin <= y - t < side - margin and margin <= x - u < side - margin for t, u in earlier
        ):
            # Off centre, or a classifier would look for defects only in the middle.
            top, left = (
                max(0, min(round(centre - side * chance.uniform(0.3, 0.7)), length - side))
                for centre, length in ((y, height), (x, width))
            )
            corners[label, top // side, left // side].append((top, left))
            yield label, (top, left, min(top + side, height), min(left + side, width))


def _centre(defect: Defect) -> tuple[float, float]:
    """A (y, x) that lies on the defect, which the middle of a bent scratch does not."""
    points = np.argwhere(defect.pixels) if defect.area else np.zeros((1, 2))
    y, x = points[np.square(points - points.mean(0)).sum(1).argmin()].tolist()
    return defect.window[1] + y, defect.window[0] + x
