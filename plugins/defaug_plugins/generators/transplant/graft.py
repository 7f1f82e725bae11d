"""A real defect with its surroundings, and what a sound part looks like there."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from defaug import Canvas, Defect, Defects
from defaug_plugins.generators.transplant.fields import Array, distance_from, exposure, grey

CELLS = 28
"""A window is searched for at about this many cells across."""
STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
EDGE = 0.02
"""A defect within this share of the photo's side from its edge belongs to that edge."""


@dataclass(frozen=True)
class Graft:
    """Equal windows, with pixels relative to the donor's exposure."""

    pixels: Array
    sound: Array
    """The same place without the defect."""
    mask: Array
    """The defect's own pixels."""
    seen: Array
    """What lay inside the donor's frame."""
    place: Array
    """Its centre in the donor, as (x, y) from −1 to 1."""
    edges: Array
    """The directions, as (x, y), of the frame's edges that it touches."""
    box_margin: float | None
    """If only a box was drawn around it, how far that lay from its pixels."""
    ids: list[str]
    misfit: float = 0
    """Of the good surface that matched it best."""

    @property
    def size(self) -> tuple[int, int]:
        return self.mask.shape[0], self.mask.shape[1]

    @cached_property
    def step(self) -> int:
        wanted = min(math.sqrt(self.mask.size) / CELLS, min(self.size) / 6)
        return max(step for step in STEPS if step <= max(1, wanted))

    @cached_property
    def reach(self) -> float:
        return reach_of(self.mask)

    @cached_property
    def contrast(self) -> float:
        return float(np.average(grey(np.abs(self.pixels - self.sound)), weights=self.mask))

    def defect(self, label: int, left: int, top: int, size: tuple[int, int]) -> Defect | None:
        """Its label when its corner lies at `left`, `top` of a photo of `size`."""
        inside = self.mask[
            max(0, -top) : max(0, size[0] - top), max(0, -left) : max(0, size[1] - left)
        ]
        found = (
            Defect.from_mask(label, inside > 0.4, max(0, left), max(0, top))
            if inside.size
            else None
        )
        if found is None or self.box_margin is None:
            return found
        box = (np.array(found.box) + self.box_margin * np.array([-1, -1, 1, 1])).round()
        return Defect(label, tuple(box.clip(0, size[::-1] * 2)))


def reach_of(mask: Array) -> float:
    """How far from a defect its surroundings count."""
    return 2 + 0.25 * math.sqrt(float(mask.sum()))


def cut(donor: Canvas, defect: Defect) -> Graft:
    """Its `sound` is still the defective window."""
    (left, top, right, bottom), (height, width) = defect.window, donor.size
    margin = round(max(6, 2.5 * reach_of(defect.pixels)))
    window = left - margin, top - margin, right + margin, bottom + margin
    mask = np.pad(defect.pixels, margin).astype(np.float32)
    others = Defects(donor.size, [item for item in donor.defects if item is not defect])
    seen = np.pad(~others.union(), margin)[top : bottom + 2 * margin, left : right + 2 * margin]
    near = np.array([left, width - right, top, height - bottom]) <= EDGE * np.repeat(
        donor.size[::-1], 2
    )
    pixels = donor.read(window) / np.float32(exposure(donor))
    return Graft(
        pixels,
        pixels,
        mask,
        np.maximum(seen, mask, dtype=np.float32),
        np.array([(left + right) / width, (top + bottom) / height]) - 1,
        np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])[near],
        0 if defect.mask is None or defect.mask.all() else None,
        donor.made_from,
    )


def warped(graft: Graft, linear: Array, bend: float, rng: np.random.Generator) -> Graft:
    """Moved about its centre by a 2 × 2 map, and bent by about `bend` times its size."""
    height, width = graft.size
    # Sides of the same parity keep a mere flip or quarter turn on whole pixels.
    extent = np.abs(linear) @ (width, height)
    nearest = np.abs(linear).argmax(1)
    columns, rows = (
        int(n) + (int(n) + (width, height)[axis]) % 2
        for n, axis in zip(extent.round(), nearest, strict=True)
    )
    inverse = np.linalg.inv(linear).astype(np.float32)
    x = np.arange(columns, dtype=np.float32) - (columns - 1) / 2
    y = np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2
    maps = [
        a * x + (b * y + (side - 1) / 2)
        for (a, b), side in zip(inverse, (width, height), strict=True)
    ]
    if bend:
        spread = bend * min(math.sqrt(graft.mask.size) / 2, 6 * graft.reach)
        for plane, knots in zip(maps, rng.normal(0, spread, (2, 4, 4)), strict=True):
            plane += cv2.resize(
                knots.astype(np.float32), (columns, rows), interpolation=cv2.INTER_CUBIC
            )

    def moved(values: Array, border: int) -> Array:
        result = cv2.remap(values, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=border)
        return result.reshape(rows, columns, *values.shape[2:])

    pixels, sound = (moved(v, cv2.BORDER_REPLICATE) for v in (graft.pixels, graft.sound))
    mask, seen = (moved(v, cv2.BORDER_CONSTANT) for v in (graft.mask, graft.seen))
    # Cut below half, so that a hairline stays in one piece.
    mask = (mask >= min(0.4, max(float(mask.max()), 1e-6))).astype(np.float32)
    turn = linear / math.sqrt(abs(np.linalg.det(linear)))
    place, edges = turn @ graft.place, graft.edges @ turn.T
    return Graft(pixels, sound, mask, seen, place, edges, graft.box_margin, graft.ids, graft.misfit)


def surroundings(graft: Graft, inside: float) -> Array:
    """How much each pixel counts in matching a place: the nearer the defect, the more."""
    distance = distance_from(graft.mask)
    weights: Array = np.where(distance > 0, np.exp(-distance / graft.reach), np.float32(inside))
    return np.asarray(weights * graft.seen + np.float32(1e-6))
