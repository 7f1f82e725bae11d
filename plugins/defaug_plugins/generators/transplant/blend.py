"""Bring a patch to the light of its new place, and fade it in."""

import numpy as np

from defaug_plugins.generators.transplant.fields import DARK, Array, blur, distance_from, fill

SAME_SURFACE = 0.35
"""The log ratio, beyond the overall gain, at which two pixels show different things."""
HARMLESS = 0.12
"""How far a defect-free patch may move the local brightness, as a share of it."""


def opacity(mask: Array, feather: float) -> Array:
    """Opaque on the mask, so that feathering never thins a small defect."""
    alpha: Array = (1 - distance_from(mask) / (feather + 1)).clip(0, 1)
    return alpha


def relit(patch: Array, host: Array, mask: Array, gain: Array, contrast: float) -> Array:
    """The host's surroundings plus the patch's deviation from its own, scaled to match.

    `gain` is the ratio of the two exposures, which serves if the mask leaves no surroundings.
    """
    distance = distance_from(mask)
    rim = ((distance > 1) & (distance <= 5)).astype(np.float32)
    if not rim.any():
        return patch * gain
    gain = ((host * rim).sum((0, 1)) + DARK) / ((patch * rim).sum((0, 1)) + DARK)
    patch = patch * gain
    ratio = np.log((host + DARK) / (patch + DARK))
    # Where one shows the part and the other the backdrop, their ratio says nothing about light.
    trust = rim * np.exp(-((ratio / SAME_SURFACE) ** 2).mean(2, keepdims=True))
    patch = patch * np.exp(blur(fill(ratio, trust / 4), 1.5).clip(-0.7, 0.7))
    # Only what stands out from the rim is varied: a gap in the part must stay like the backdrop.
    low, high = np.quantile(patch[rim[..., 0] > 0], (0.1, 0.9), axis=0)
    varied: Array = patch + (contrast - 1) * (patch - patch.clip(low, high))
    return varied


def harmless(patch: Array, host: Array) -> Array:
    """From 1 down to 0 where a good patch would move an outline or leave a spot: a defect."""
    change = np.abs(blur(patch - host, 1)) / (blur(host, 1) + DARK)
    excess = blur((change.max(2, keepdims=True) / HARMLESS) ** 2, 1)
    share: Array = 1 / (1 + excess**2)
    return share
