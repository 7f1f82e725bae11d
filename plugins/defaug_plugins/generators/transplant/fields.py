"""Smooth fields over (H, W, C) float arrays. A mask has one channel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DARK = 1e-4
"""Keeps ratios finite on black."""


def blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma).reshape(values.shape)


def distance_from(mask: Array) -> Array:
    outside = (mask[..., 0] < 0.5).astype(np.uint8)
    return cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_5)[..., None]


def exposure(pixels: Array, mask: Array | None = None) -> Array:
    """Each channel's mean, away from the defect if anything else is in view."""
    clear = pixels if mask is None or mask.all() else pixels[mask[..., 0] < 0.5][None]
    level: Array = clear.mean((0, 1)) + DARK
    return level


def fill(values: Array, weights: Array) -> Array:
    """Keep `values` where `weights` is 1, and continue them smoothly to where it is 0."""
    height, width, channels = values.shape
    if height == width == 1:
        return values
    half = ((width + 1) // 2, (height + 1) // 2)
    both = np.dstack([values * weights, weights])
    both = cv2.resize(blur(both, 1), half, interpolation=cv2.INTER_AREA)
    known = both[..., channels:]
    coarse = fill(both[..., :channels] / (known + 1e-12), np.minimum(2 * known, 1))
    smooth = cv2.resize(coarse, (width, height)).reshape(values.shape)
    filled: Array = weights * values + (1 - weights) * smooth
    return filled
