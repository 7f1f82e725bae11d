"""A real defect with its surroundings, and what a sound part looks like there."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from defaug import Canvas, Defect, Defects
from defaug_plugins.generators.transplant.fields import Array, distance_from, exposure, grey, shrunk

LARGEST_SIDE = 96
"""A larger window is shrunk for everything but the last blend, so that its size costs little."""
CELLS = 28
"""A window is searched for at about this many cells across."""
EDGE = 0.02
"""A defect within this share of the photo's side from its edge belongs to that edge."""


@dataclass(frozen=True)
class Graft:
    """Equal windows, shrunk by `zoom`, with pixels relative to the donor's exposure."""

    pixels: Array
    sound: Array
    """The same place without the defect."""
    mask: Array
    """The defect's own pixels."""
    seen: Array
    """What lay inside the donor's frame, and on no other defect."""
    zoom: int
    detail: Array
    """The pixels and then the mask at the donor's own scale, as they lay there."""
    place: Array
    """Its centre in the donor, as (x, y) from −1 to 1."""
    edges: Array
    """The directions, as (x, y), of the frame's edges that it touches."""
    is_box: bool
    ids: list[str]
    box_margin: float = 0
    """If only a box was drawn around it, how far that lay from its pixels."""
    misfit: float = 0
    """Of the good surface that matched it best."""
    origins: Array | None = None
    """After a warp, the (x, y) in the donor's shrunk window from which each pixel comes."""

    @property
    def size(self) -> tuple[int, int]:
        return self.mask.shape[0], self.mask.shape[1]

    @cached_property
    def step(self) -> int:
        return max(1, int(min(math.sqrt(self.mask.size) / CELLS, min(self.size) / 6)))

    @cached_property
    def reach(self) -> float:
        return reach_of(self.mask)

    @cached_property
    def bounds(self) -> tuple[int, int, int, int]:
        """The mask's left, top, width and height."""
        left, top, width, height = cv2.boundingRect(self.mask.astype(np.uint8))
        return left, top, width, height

    @cached_property
    def contrast(self) -> float:
        return float(np.average(grey(np.abs(self.pixels - self.sound)), weights=self.mask))


def reach_of(mask: Array) -> float:
    """How far from a defect its surroundings count."""
    return 2 + 0.25 * math.sqrt(float(mask.sum()))


def cut(donor: Canvas, defect: Defect) -> Graft:
    """Its `sound` is still the defective window."""
    (left, top, right, bottom), (height, width) = defect.window, donor.size
    margin = round(max(6, 2.5 * reach_of(defect.pixels)))
    rows, columns = bottom - top + 2 * margin, right - left + 2 * margin
    zoom = math.ceil(math.sqrt(rows * columns) / LARGEST_SIDE)
    margins = [(margin, margin + -length % zoom) for length in (rows, columns)]
    mask = np.pad(defect.pixels, margins).astype(np.float32)
    others = Defects(donor.size, [item for item in donor.defects if item is not defect])
    seen = np.pad(~others.union(), margins)[top : top + len(mask), left : left + mask.shape[1]]
    window = left - margin, top - margin, right + margins[1][1], bottom + margins[0][1]
    pixels = donor.read(window) / np.float32(exposure(donor))
    gaps = np.array([left, width - right, top, height - bottom])
    return Graft(
        small := shrunk(pixels, zoom),
        small,
        (shrunk(mask, zoom) > 0).astype(np.float32),
        shrunk(np.maximum(seen, mask, dtype=np.float32), zoom),
        zoom,
        np.dstack([pixels, mask]),
        np.array([(left + right) / width, (top + bottom) / height]) - 1,
        np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])[gaps <= EDGE * np.repeat(donor.size[::-1], 2)],
        defect.mask is None or bool(defect.mask.all()),
        list(donor.made_from),
    )


def warped(graft: Graft, linear: Array, bend: float, rng: np.random.Generator) -> Graft:
    """Moved about its centre by a 2 × 2 map, and bent by about `bend` times its size."""
    sides = np.array(graft.size[::-1])
    # Sides of the same parity keep a mere flip or quarter turn on whole pixels.
    extent = (np.abs(linear) @ sides).round().astype(int)
    columns, rows = (extent + (extent + sides[np.abs(linear).argmax(1)]) % 2).tolist()
    x = np.arange(columns, dtype=np.float32) - (columns - 1) / 2
    y = np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2
    inverse = zip(np.linalg.inv(linear).tolist(), sides.tolist(), strict=True)
    origins = cv2.merge([a * x + (b * y + (side - 1) / 2) for (a, b), side in inverse])
    if bend:
        spread = bend * min(math.sqrt(graft.mask.size) / 2, 6 * graft.reach)
        knots = rng.normal(0, spread, (4, 4, 2)).astype(np.float32)
        origins += cv2.resize(knots, (columns, rows), interpolation=cv2.INTER_CUBIC)
    pixels, sound = (taken(v, origins, cv2.BORDER_REPLICATE) for v in (graft.pixels, graft.sound))
    mask, seen = (taken(v, origins, cv2.BORDER_CONSTANT) for v in (graft.mask, graft.seen))
    turn = linear / math.sqrt(abs(np.linalg.det(linear)))
    return replace(
        graft,
        pixels=pixels,
        sound=sound,
        mask=whole_pixels(mask),
        seen=seen,
        place=turn @ graft.place,
        edges=graft.edges @ turn.T,
        origins=origins,
    )


def taken(values: Array, origins: Array, border: int) -> Array:
    x, y = cv2.split(origins)
    result = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=border)
    return result.reshape(*origins.shape[:2], *values.shape[2:])


def whole_pixels(cover: Array) -> Array:
    """Cut below half, so that a hairline stays in one piece."""
    return (cover >= min(0.4, max(float(cover.max()), 1e-6))).astype(np.float32)


def surroundings(graft: Graft, inside: float) -> Array:
    """How much each pixel counts in matching a place: the nearer the defect, the more."""
    distance = distance_from(graft.mask)
    weights = np.where(distance > 0, np.exp(-distance / graft.reach), np.float32(inside))
    return np.asarray(weights * graft.seen + np.float32(1e-6))
