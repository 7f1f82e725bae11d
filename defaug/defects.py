"""Where a photo's defects are, as truth or as a model's answer. This needs no torch."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as run_lengths

Array = NDArray[Any]

Size = tuple[int, int]
Box = tuple[float, float, float, float]

# At any angle, bilinear sampling leaves a lone pixel at least a quarter of its weight somewhere.
LEAST_COVER = 0.24


def window_of(box: Box) -> tuple[int, int, int, int]:
    """The whole pixels that a box covers, and at least one."""
    left, top, right, bottom = (math.floor(edge + 0.5) for edge in box)
    if right <= left:
        right = 1 + (left := math.floor((box[0] + box[2]) / 2))
    if bottom <= top:
        bottom = 1 + (top := math.floor((box[1] + box[3]) / 2))
    return left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Defect:
    label: int
    """The index of its class."""
    box: Box
    """Left, top, right and bottom, in pixels from the photo's top left corner."""
    mask: Array | None = None
    """Booleans for the pixels of `window`. `None` if only the box is known."""
    score: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", int(self.label))
        object.__setattr__(self, "box", tuple(map(float, self.box)))
        left, top, right, bottom = self.box
        if not (left < right and top < bottom and math.isfinite(left + top + right + bottom)):
            raise ValueError(f"a box is (left, top, right, bottom) with an area, not {self.box}")
        if self.mask is not None:
            object.__setattr__(self, "mask", np.asarray(self.mask, bool))
            if self.mask.shape != self._shape:
                raise ValueError(f"a mask of {self.mask.shape} does not fill its box {self.box}")

    @classmethod
    def from_mask(cls, label: int, mask: Any, left: int = 0, top: int = 0) -> Defect | None:
        """The set pixels of an (H, W) mask whose corner is at `left`, `top`. None if blank."""
        marked = np.asarray(mask) > 0
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(marked).view(np.uint8))
        box = left + x, top + y, left + x + width, top + y + height
        return cls(label, box, marked[y : y + height, x : x + width].copy()) if width else None

    @property
    def window(self) -> tuple[int, int, int, int]:
        return window_of(self.box)

    @property
    def _shape(self) -> Size:
        left, top, right, bottom = self.window
        return bottom - top, right - left

    @property
    def pixels(self) -> Array:
        """Its mask, or else all of its window."""
        return np.ones(self._shape, bool) if self.mask is None else self.mask

    @property
    def area(self) -> int:
        return math.prod(self._shape) if self.mask is None else int(np.count_nonzero(self.mask))


@dataclass(frozen=True, eq=False)
class Defects(Sequence[Defect]):
    """All the defects of one image. Empty means clean; one that nobody annotated has `None`."""

    size: Size
    """The image's height and width."""
    items: Sequence[Defect] = ()

    def __post_init__(self) -> None:
        height, width = map(int, self.size)
        object.__setattr__(self, "size", (height, width))
        object.__setattr__(self, "items", tuple(self.items))
        for left, top, right, bottom in (item.box for item in self.items):
            if min(left, top) < 0 or right > width or bottom > height:
                box = left, top, right, bottom
                raise ValueError(f"the box {box} lies outside its {width} × {height} image")

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Defect]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Defect:  # type: ignore[override]
        return self.items[index]

    @classmethod
    def from_mask(cls, label: int, mask: Any) -> Defects:
        """One defect for each connected region of an (H, W) mask."""
        marked = np.ascontiguousarray(np.asarray(mask) > 0).view(np.uint8)
        left, top, width, height = cv2.boundingRect(marked)
        if not width:
            return cls(marked.shape)
        _, regions, stats, _ = cv2.connectedComponentsWithStats(
            marked[top : top + height, left : left + width]
        )
        found = []
        for number, (x, y, w, h, _) in enumerate(stats[1:].tolist(), 1):
            box = left + x, top + y, left + x + w, top + y + h
            found.append(Defect(label, box, regions[y : y + h, x : x + w] == number))
        return cls(marked.shape, found)

    @property
    def labels(self) -> Array:
        return np.array([item.label for item in self], np.int64)

    @property
    def boxes(self) -> Array:
        return np.array([item.box for item in self], np.float64).reshape(-1, 4)

    @property
    def share(self) -> float:
        """Of the image's pixels, about how many are defective. Overlaps count twice."""
        return min(1, sum(item.area for item in self) / math.prod(self.size))

    def union(self) -> Array:
        """(H, W) booleans, set on every defect."""
        mask = np.zeros(self.size, bool)
        for item in self:
            left, top, right, bottom = item.window
            mask[top:bottom, left:right] |= item.pixels
        return mask

    def masks(self) -> Array:
        """(defects, H, W) booleans."""
        each = [Defects(self.size, [item]).union() for item in self]
        return np.array(each, bool).reshape(-1, *self.size)

    def of_class(self, label: int) -> Defects:
        return Defects(self.size, [item for item in self if item.label == label])

    def without(self, label: int | None) -> Defects:
        return Defects(self.size, [item for item in self if item.label != label])

    def relabelled(self, labels: Mapping[int, int] | Sequence[int]) -> Defects:
        return Defects(self.size, [replace(item, label=labels[item.label]) for item in self])

    def resized(self, size: Size) -> Defects:
        """On the image stretched to `size`. The smallest defect keeps a pixel."""
        if tuple(size) == self.size:
            return self
        scale = np.array([size[1] / self.size[1], size[0] / self.size[0]] * 2)

        def stretched(item: Defect) -> Defect:
            box = tuple(np.minimum(item.box * scale, size[::-1] * 2).tolist())
            if item.mask is None:
                return replace(item, box=box)
            left, top, right, bottom = window_of(box)
            cover = cv2.resize(
                item.mask.astype(np.float32),
                (right - left, bottom - top),
                interpolation=cv2.INTER_AREA,
            )
            return replace(item, box=box, mask=cover > 0)

        return Defects(size, [stretched(item) for item in self])

    def cropped(self, top: int, left: int, bottom: int, right: int) -> Defects:
        size = min(bottom, self.size[0]) - top, min(right, self.size[1]) - left
        return self.warped([[1, 0, -left], [0, 1, -top]], size)

    def warped(self, matrix: Any, size: Size | None = None, *, edges: bool = False) -> Defects:
        """After the 2 × 3 `matrix` has moved each (x, y) of the image. What leaves it is dropped.

        With `edges`, the image repeats its border where it runs out, and with it any defect there.
        """
        matrix, size = np.asarray(matrix, np.float64), size or self.size
        moved = (_warped(item, matrix, self.size, size, edges) for item in self)
        return Defects(size, list(filter(None, moved)))

    def encoded(self) -> str:
        """As compact JSON, with each mask as COCO's run lengths."""

        def counts(mask: Array) -> str:
            return str(run_lengths.encode(np.asfortranarray(mask, np.uint8))["counts"].decode())

        items = [(d.label, d.box, None if d.mask is None else counts(d.mask)) for d in self]
        return json.dumps([self.size, items], separators=(",", ":"))

    @classmethod
    def decoded(cls, text: str) -> Defects:
        size, items = json.loads(text)
        defects = []
        for label, box, counts in items:
            defect = Defect(label, box)
            if counts is not None:
                mask = run_lengths.decode({"size": list(defect._shape), "counts": counts})
                defect = replace(defect, mask=mask)
            defects.append(defect)
        return cls(size, defects)


def _warped(item: Defect, matrix: Array, old: Size, new: Size, edges: bool) -> Defect | None:
    left, top, right, bottom = item.box
    if edges:
        far, window = 2 * max(*old, *new), item.window
        left, top = left - far * (window[0] == 0), top - far * (window[1] == 0)
        right, bottom = right + far * (window[2] == old[1]), bottom + far * (window[3] == old[0])
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    corners = corners @ matrix[:, :2].T + matrix[:, 2]
    low, high = (ends.round(6).clip(0, new[::-1]) for ends in (corners.min(0), corners.max(0)))
    if (high <= low).any():
        return None
    box = *low.tolist(), *high.tolist()
    is_upright = np.count_nonzero(np.abs(matrix[:, :2]) > 1e-6) == 2
    if item.mask is None and is_upright:
        return replace(item, box=box)

    x, y, x_end, y_end = window_of(box)
    inverse = cv2.invertAffineTransform(matrix)
    across, down = np.arange(x, x_end) + 0.5, np.arange(y, y_end)[:, None] + 0.5
    maps = []
    for (a, b, c), length, start in zip(inverse, old[::-1], item.window, strict=False):
        source = a * across + b * down + c - 0.5
        maps.append(((source.clip(0, length - 1) if edges else source) - start).astype(np.float32))
    cover = cv2.remap(item.pixels.astype(np.float32), maps[0], maps[1], cv2.INTER_LINEAR)
    tight = Defect.from_mask(item.label, mask := cover > LEAST_COVER, x, y)
    if tight is None:
        return None
    # A box that was only flipped, shifted or scaled stays as its annotator drew it.
    if (
        is_upright
        and (low == corners.min(0).round(6)).all()
        and (high == corners.max(0).round(6)).all()
    ):
        return replace(item, box=box, mask=mask)
    return replace(item, box=tight.box, mask=None if item.mask is None else tight.mask)
