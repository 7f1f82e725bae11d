"""COCO's run lengths, to and from a defect's own window.

pycocotools converts only whole frames, which at 24 megapixels cost too much for each defect.
"""

from typing import Any

import numpy as np
from pycocotools import mask as run_lengths

from defaug.defects import Array, Defect, Size
from defaug.formats.photo import Runs


def runs_of(mask: Array, left: int, top: int) -> Runs:
    counts = run_lengths.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    return Runs(counts, mask.shape, left, top)


def in_window(runs: Runs, window: tuple[int, int, int, int]) -> Array:
    """Booleans for a (left, top, right, bottom) of the photo."""
    left, top, right, bottom = np.subtract(window, (runs.left, runs.top) * 2).tolist()
    height, width = bottom - top, right - left
    columns, rows = np.divmod(_ends(runs), runs.size[0])
    inside = (left <= columns) & (columns < right)
    # Each end moves to the number of the window's pixels that come before it.
    first, last = max(top, 0), max(min(bottom, runs.size[0]), 0, top)
    tall = last - first
    ends = (columns - left).clip(0, width) * tall + inside * (rows - first).clip(0, tall)
    is_set = np.arange(len(ends) + 1) % 2 == 1
    is_set[-1] = False
    mask = np.zeros((height, width), bool)
    pixels = np.repeat(is_set, np.diff(ends, prepend=0, append=width * tall))
    mask[first - top : last - top] = pixels.reshape(width, tall).T
    return mask


def extent(runs: Runs) -> list[float]:
    """The x, y, width and height of what is set."""
    return list(run_lengths.toBbox(_compressed(np.diff(_ends(runs), prepend=0), runs.size)))


def in_frame(defect: Defect, size: Size) -> dict[str, Any]:
    """A defect's mask as a COCO segmentation of the whole image."""
    left, top, _, _ = defect.window
    columns, rows = np.nonzero(np.diff(defect.pixels.T, prepend=False, append=False))
    ends, times = np.unique((columns + left) * size[0] + rows + top, return_counts=True)
    counts = np.diff(np.union1d(ends[times == 1], [size[0] * size[1]]), prepend=0)
    return {"size": list(size), "counts": _compressed(counts, size)["counts"].decode()}


def _compressed(counts: Array, size: Size) -> Any:
    return run_lengths.frPyObjects({"counts": counts.tolist(), "size": list(size)}, *size)


def _ends(runs: Runs) -> Array:
    counts = np.array(_unpack(runs.counts) if isinstance(runs.counts, str) else runs.counts, int)
    if (counts < 0).any() or not 0 < counts.sum() == runs.size[0] * runs.size[1]:
        raise ValueError("a mask's run lengths do not fill its size")
    return counts.cumsum()


def _unpack(text: str) -> list[int]:
    """Signed numbers of five bits a character. From the fourth on, each is a difference."""
    counts: list[int] = []
    value = shift = 0
    for code in (byte - 48 for byte in text.encode()):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 60:
            raise ValueError("a mask's run lengths are too long")
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
