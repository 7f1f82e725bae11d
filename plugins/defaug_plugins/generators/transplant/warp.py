"""A random change of a defect's shape, which leaves it on any edge that it touches."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from defaug_plugins.generators.transplant.fields import Array
from defaug_plugins.generators.transplant.options import Transplant

EDGE = 0.06
"""A defect within this share of the photo's side from its edge belongs to that edge."""


def touched_edges(mask: Array) -> Array:
    """Booleans as [[top, bottom], [left, right]]."""
    lines = (mask.max((1, 2)), mask.max((0, 2)))
    margins = [math.ceil(EDGE * len(line)) for line in lines]
    return np.array([[a[:m].any(), a[-m:].any()] for a, m in zip(lines, margins, strict=True)])


def factor(spread: float, rng: np.random.Generator) -> float:
    """From 1 / (1 + spread) to 1 + spread, as often below 1 as above."""
    return float((1 + spread) ** rng.uniform(-1, 1))


@dataclass(frozen=True)
class Warp:
    origins: Array
    """The (x, y) from which each pixel comes."""

    def pixels(self, pixels: Array) -> Array:
        return self._moved(pixels, cv2.INTER_CUBIC, cv2.BORDER_REFLECT).clip(0, 1)

    def mask(self, mask: Array) -> Array:
        # Past the frame the pixels are mirrored, but only a defect that reaches it goes on there.
        borders = (cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE)
        moved = np.min([self._moved(mask, cv2.INTER_LINEAR, border) for border in borders], axis=0)
        # Cut below half, so that a hairline stays in one piece.
        cut: Array = (moved >= min(0.4, max(moved.max(), 1e-6))).astype(np.float32)
        return cut

    def _moved(self, values: Array, interpolation: int, border: int) -> Array:
        x, y = cv2.split(self.origins)
        return cv2.remap(values, x, y, interpolation, borderMode=border).reshape(values.shape)


def draw_warp(mask: Array, options: Transplant, rng: np.random.Generator) -> Warp:
    height, width = mask.shape[:2]
    points = np.argwhere(mask[..., 0])
    row, column = _anchor(points, touched_edges(mask))
    grid = np.dstack(np.meshgrid(np.arange(width) - column, np.arange(height) - row))
    angle = math.radians(rng.uniform(-options.rotation, options.rotation))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    origins = grid @ turn / factor(options.scale, rng) + (column, row)

    size = max(4, int(np.ptp(points, axis=0).max()))
    knots = rng.normal(size=(2 + 3 * height // (2 * size), 2 + 3 * width // (2 * size), 2))
    bend = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    # A large defect carries the surface's grain, which must not look bent.
    origins += options.elastic * min(size, max(height, width) / 4) * (bend - bend[row, column])

    for axis, allowed in enumerate((options.vertical_flip, options.horizontal_flip)):
        if allowed and rng.random() < 0.5:
            origins = np.flip(origins, axis)
    return Warp(np.ascontiguousarray(origins, np.float32))


def _anchor(points: Array, edges: Array) -> tuple[int, int]:
    """The point that stays still: where the defect meets an edge, or else its middle."""
    for axis, (first, last) in enumerate(edges):
        if first != last:
            along = points[:, axis]
            points = points[along == (along.min() if first else along.max())]
    row, column = points[len(points) // 2] if edges.any() else points.mean(0).round()
    return int(row), int(column)
