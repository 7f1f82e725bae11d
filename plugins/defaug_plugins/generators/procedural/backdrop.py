"""Tells the part from what lies behind it, in a small preview."""

import cv2
import numpy as np

from defaug_plugins.generators.procedural.shapes import (
    Array,
    blurred,
    grown,
    mean_of_channels,
    peak_of_channels,
    slopes,
)

FLATNESSES = 0.007, 0.014, 0.035
"""Slopes, in levels a pixel. A faint outline needs a low one, and a grainy backdrop a high one."""


def rim(plane: Array) -> Array:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def find_backdrop(preview: Array) -> Array:
    """Set on the plain regions that come in from the frame and end at an edge."""
    steepness = np.max([cv2.magnitude(*slopes(plane)) for plane in cv2.split(preview)], axis=0)
    backdrop = _dark_margins(mean_of_channels(preview))
    for flatness in FLATNESSES:
        backdrop |= _plain_regions(preview, steepness < flatness)
    # An edge's own pixels are half backdrop.
    return grown(backdrop, 1)


def _plain_regions(preview: Array, is_flat: Array) -> Array:
    count, regions = cv2.connectedComponents(is_flat.view(np.uint8), connectivity=4)
    on_rim, in_middle = (
        np.bincount(where.ravel(), minlength=count) / where.size
        for where in (rim(regions), _middle(regions))
    )
    found = np.zeros_like(is_flat)
    for number in np.flatnonzero(on_rim[1:] > 0.015) + 1:
        region = regions == number
        colour, spread = cv2.meanStdDev(preview, mask=region.view(np.uint8))
        if on_rim[number] > 0.45:
            is_alike = peak_of_channels(abs(preview - colour.T.astype(np.float32))) < 0.06
            # What it surrounds must be a body, and not the specks or streaks of a surface.
            body = ~grown(region | is_alike, 1)
            if body.mean() > (0.005 if spread.max() < 0.05 else 0.1):
                # The same colour elsewhere is seen through a hole.
                found |= region | (is_alike & is_flat)
        elif in_middle[number] < 0.02 and spread.max() < 0.04:
            around = preview[grown(region, 4) & ~grown(region, 1)]
            # A calm spot of the surface has the colour of its surroundings.
            if (
                len(around)
                and np.median(abs(around - colour.T).max(1)) > 0.02 + 0.1 * colour.mean()
            ):
                found |= region
    return found


def _middle(plane: Array) -> Array:
    height, width = plane.shape
    return plane[height // 4 : -height // 4, width // 4 : -width // 4]


def _dark_margins(grey: Array) -> Array:
    """Those of a tight crop, which are too thin to have a flat inside."""
    is_dark = blurred(grey, 0.5) < 0.5 * np.median(_middle(grey))
    down, across = (max(1, side // 16) for side in grey.shape)
    is_dark[down:-down, across:-across] = False
    regions = cv2.connectedComponents(is_dark.view(np.uint8))[1]
    return np.asarray(is_dark & np.isin(regions, rim(regions)))
