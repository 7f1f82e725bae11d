"""Which flips and turns leave a product looking like itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from defaug import Canvas
from defaug_plugins.generators.transplant.fields import Array, exposure, grey
from defaug_plugins.generators.transplant.options import Transplant

SIDE = 192
SLANTED, DIRECTED, SQUARE = 0.15, 0.2, 0.15
STRIP = 2
USUAL_TILT = 10


@dataclass(frozen=True)
class Symmetry:
    turns: tuple[Array, ...]
    """2 × 2 maps of (x, y), the first of which changes nothing."""
    tilt: float
    """The largest further angle, in degrees."""

    def draw(self, rng: np.random.Generator, *, tilted: bool = True) -> Array:
        angle = math.radians(rng.uniform(-self.tilt, self.tilt)) if tilted else 0
        cos, sin = math.cos(angle), math.sin(angle)
        return np.asarray([[cos, -sin], [sin, cos]] @ self.turns[rng.integers(len(self.turns))])


def symmetry_of(photos: Sequence[Canvas], options: Transplant) -> Symmetry:
    """By the directions of the good photos' edges: none for a disc, one for a thread or a grain."""
    lines, corners = np.mean([_directions(photo) for photo in photos[:24]], axis=0)
    may_mirror = bool(abs(lines.imag) < SLANTED)
    given = options.horizontal_flip, options.vertical_flip
    across, down = (may_mirror if flip == "auto" else flip for flip in given)
    signs = [(1, 1), *[(-1, 1)] * across, *[(1, -1)] * down, *[(-1, -1)] * all(given)]
    turns = [np.diag(sign).astype(float) for sign in signs]
    if options.rotation != "auto":
        return Symmetry(tuple(turns), options.rotation)
    is_strip = max(photos[0].size) >= STRIP * min(photos[0].size)
    if abs(lines) >= DIRECTED or is_strip or not all(given):
        return Symmetry(tuple(turns), USUAL_TILT)
    turns += [np.array([[0, -1], [1, 0]]) @ turn for turn in turns]
    return Symmetry(tuple(turns), 180 if abs(corners) < SQUARE else 0)


def _directions(photo: Canvas) -> tuple[complex, complex]:
    """How far its edges agree in direction, and how far they agree up to a right angle."""
    plane = grey(photo.read(step=max(1, round(math.sqrt(math.prod(photo.size)) / SIDE))))
    plane = cv2.GaussianBlur(plane / exposure(photo), (0, 0), 1)
    slope = cv2.Scharr(plane, -1, 1, 0) + 1j * cv2.Scharr(plane, -1, 0, 1)
    strength = np.abs(slope) + 1e-6
    doubled, total = (slope / strength) ** 2, strength.sum()
    return (strength * doubled).sum() / total, (strength * doubled**2).sum() / total
