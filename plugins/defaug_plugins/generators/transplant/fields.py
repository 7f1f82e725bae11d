"""Small operations on (H, W) and (H, W, C) float arrays."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from defaug import Canvas

Array = NDArray[Any]
BLACK = np.float32(0.05)
"""Added before a ratio of light is taken, so that black areas do not decide it."""


def blur(values: Array, sigma: float) -> Array:
    """A wide one works on a smaller copy, so that its cost does not grow with its width."""
    height, width = values.shape[:2]
    if (step := int(sigma / 2)) < 2:
        return cv2.GaussianBlur(values, (0, 0), sigma).reshape(values.shape)
    size = math.ceil(width / step), math.ceil(height / step)
    small = cv2.GaussianBlur(
        cv2.resize(values, size, interpolation=cv2.INTER_AREA), (0, 0), sigma / step
    )
    return cv2.resize(small, (width, height)).reshape(values.shape)


def distance_from(mask: Array) -> Array:
    return cv2.distanceTransform((mask <= 0).astype(np.uint8), cv2.DIST_L2, 3).clip(max=1e4)


def grey(pixels: Array) -> Array:
    return pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def shrunk(values: Array, step: int) -> Array:
    rows, columns = (max(1, length // step) for length in values.shape[:2])
    whole = values[: rows * step, : columns * step]
    small = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
    return small.reshape(rows, columns, *values.shape[2:])


def exposure(canvas: Canvas) -> float:
    """The level of a photo's bright areas, which a dark backdrop does not change."""
    step = max(1, min(canvas.size) // 32)
    levels = canvas.pixels[::step, ::step].mean(2) / canvas.white
    is_sound = np.ones(levels.shape, bool)
    for left, top, right, bottom in (defect.window for defect in canvas.defects):
        is_sound[top // step : bottom // step + 1, left // step : right // step + 1] = False
    values = np.sort(levels[is_sound] if is_sound.mean() > 0.1 else levels, axis=None)
    return max(0.1, float(values[int(0.93 * len(values))]))


def relit(pixels: Array, like: Array, known: Array, reach: float) -> Array:
    gain, light = lighting(pixels, like, known, reach)
    return np.asarray((pixels * gain + BLACK) * light - BLACK)


def lighting(pixels: Array, like: Array, known: Array, reach: float) -> tuple[Array, Array]:
    """A gain and a smooth field that give `pixels` the light of `like`, where `known`."""
    weights = known[..., None] + np.float32(1e-6)
    gain = ((like * weights).sum((0, 1)) + 1e-3) / ((pixels * weights).sum((0, 1)) + 1e-3)
    pixels = pixels * gain
    # An edge that misses its twin by a pixel says nothing about the light.
    error = grey(np.abs(like - pixels))[..., None]
    weights = weights / (1 + (error / (0.02 + 2 * np.average(error, weights=weights))) ** 4)
    floor = 0.01 * float(weights.mean())
    theirs, mine = (blur((v + BLACK) * weights, reach) + floor for v in (like, pixels))
    return gain, theirs / mine
