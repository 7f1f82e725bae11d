"""What one photo shows: where its part and edges are, its light and its sharpness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from defaug import Canvas
from defaug_plugins.generators.procedural.backdrop import find_backdrop, rim
from defaug_plugins.generators.procedural.shapes import (
    Array,
    Rng,
    blurred,
    grown,
    mean_of_channels,
    slopes,
)

PREVIEW_SIDE = 112


@dataclass(frozen=True)
class Product:
    """What the good photos agree on, and one photo alone could not tell."""

    has_backdrop: bool = True
    is_two_tone: bool = False

    @classmethod
    def of(cls, photos: Sequence[Canvas]) -> "Product":
        scenes = [Scene(photo, cls()) for photo in photos]
        is_two_tone = np.median([(abs(s.lines - 0.5) > 0.42).mean() for s in scenes]) > 0.97
        # A pattern runs off the frame in both tones, where a silhouette has one all round it.
        white_rim = np.mean([rim(scene.grey).mean() for scene in scenes])
        is_pattern = is_two_tone and 0.05 < white_rim < 0.95
        has_backdrop = np.mean([scene.part.mean() < 0.985 for scene in scenes]) >= 0.25
        return cls(bool(has_backdrop and not is_pattern), bool(is_two_tone))


@dataclass(frozen=True)
class Site:
    x: float
    y: float
    rise: float = 0
    """On an edge, 1 if what lies beyond is brighter, and -1 if it is darker."""
    along: float = 0
    """The edge's angle."""
    is_outer: bool = False


class Scene:
    def __init__(self, canvas: Canvas, product: Product) -> None:
        self.canvas, self.product = canvas, product
        height, width = canvas.size
        cell = max(1, min(math.sqrt(height * width) / PREVIEW_SIDE, min(height, width) / 8))
        shape = round(width / cell), round(height / cell)
        self.cell = np.array([width, height]) / shape
        skip = max(1, int(cell / 2))
        sparse = self._floats(canvas.pixels[skip // 2 :: skip, skip // 2 :: skip])
        preview = cv2.resize(sparse, shape, interpolation=cv2.INTER_AREA).reshape(*shape[::-1], -1)
        self.grey = mean_of_channels(preview)
        self.part = np.ones(self.grey.shape, bool)
        if product.has_backdrop and (found := ~find_backdrop(preview)).mean() > 0.005:
            self.part = found
        self.inside, self.reach = ~grown(~self.part, 1), grown(self.part, 2)
        self.slopes = slopes(blurred(self.grey, 0.7))
        # The light is taken to come from the part's brighter side, or else from above.
        across, down = (float(slope[self.inside].sum()) for slope in self.slopes)
        self.light = math.atan2(down - 1, across)

    def _floats(self, pixels: Array) -> Array:
        return Canvas(np.ascontiguousarray(pixels), self.canvas.white, self.canvas.channels).read()

    @cached_property
    def lines(self) -> Array:
        """A few rows of the photo, at its own resolution."""
        return self._floats(self.canvas.pixels[:: max(1, self.canvas.size[0] // 12)])[..., 0]

    @cached_property
    def softness(self) -> float:
        """The lens's blur in pixels: a sharp edge rises as far in one pixel as in four."""
        near, far = (abs(self.lines[:, gap:] - self.lines[:, :-gap]) ** 3 for gap in (1, 4))
        ratio = (far.sum() + 1e-6) / (near.sum() + 1e-6)
        return float(np.clip(0.4 * ratio**0.35, 0.4, 2))

    @cached_property
    def noise(self) -> float:
        """The deviation of the sensor's noise."""
        top, left = (max(0, side // 2 - 32) for side in self.canvas.size)
        middle = mean_of_channels(
            self._floats(self.canvas.pixels[top : top + 64, left : left + 64])
        )
        # Differences along both axes leave out a grain that runs along either.
        return 0.74 * float(np.median(abs(np.diff(np.diff(middle, axis=0), axis=1))))

    def surface_site(self, rng: Rng) -> Site | None:
        cell = self._free_cell(self.inside, rng)
        return None if cell is None else Site(*(cell[::-1] + rng.random(2)) * self.cell)

    def edge_site(self, rng: Rng) -> Site | None:
        """On the part's outline, or on a long edge within it."""
        across, down = self.slopes
        # Averaged with their signs, the two sides of a streak cancel and a step remains.
        steps = cv2.magnitude(blurred(across, 1.2), blurred(down, 1.2))
        is_edge = steps > np.maximum(0.008 + 0.05 * self.grey, 2.5 * np.median(steps))
        _, edges, stats, _ = cv2.connectedComponentsWithStats(is_edge.view(np.uint8))
        is_edge &= (stats[:, 2:4].max(1) > min(is_edge.shape) / 4)[edges]
        if self.product.is_two_tone:
            is_edge = cv2.magnitude(across, down) > 0.15
        outline = is_edge & self.part & ~self.inside
        is_outer = outline.any() and (rng.random() < 0.5 or not self._core(is_edge).any())
        cell = self._free_cell(outline if is_outer else self._core(is_edge), rng)
        if cell is None:
            return None
        at, rise = tuple(cell), rng.choice([-1, 1])
        if is_outer:
            inward = slopes(blurred(self.part.astype(np.float32), 1.5))
            rise = -np.sign(inward[0][at] * across[at] + inward[1][at] * down[at]) or 1
        x, y = (cell[::-1] + 0.5) * self.cell
        return Site(x, y, float(rise), math.atan2(across[at], -down[at]), bool(is_outer))

    def _core(self, where: Array) -> Array:
        return np.asarray(where & ~grown(~self.inside, 3))

    def _free_cell(self, where: Array, rng: Rng) -> Array | None:
        free = where.copy()
        for defect in self.canvas.defects:
            left, top, right, bottom = (defect.box / np.tile(self.cell, 2)).astype(int)
            free[max(0, top - 2) : bottom + 3, max(0, left - 2) : right + 3] = False
        cells = np.flatnonzero(free)
        return np.array(divmod(rng.choice(cells), free.shape[1])) if len(cells) else None
