"""Random outlines, paths and textures, as planes of floats."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator


def between(rng: Rng, low: float, high: float) -> float:
    """Even on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def blurred(plane: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(plane, (2 * math.ceil(2.5 * sigma) + 1,) * 2, sigma)


def grown(mask: Array, pixels: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def mean_of_channels(pixels: Array) -> Array:
    return cv2.transform(pixels, np.full((1, pixels.shape[2]), 1 / pixels.shape[2]))


def peak_of_channels(pixels: Array) -> Array:
    """Many times as quick as a maximum along the last axis."""
    first, middle, last = (pixels[..., i] for i in (0, pixels.shape[2] // 2, -1))
    return np.asarray(np.maximum(np.maximum(first, middle), last))


def slopes(plane: Array) -> tuple[Array, Array]:
    across, down = (
        cv2.Sobel(plane, cv2.CV_32F, x, 1 - x, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
        for x in (1, 0)
    )
    return across, down


def clouds(rng: Rng, side: int, feature: float, roughness: float = 0.6) -> Array:
    """Noise of unit deviation, whose largest features span `feature` pixels."""
    cells = min(side, math.ceil(side / feature) + 1)
    total: Array = rng.standard_normal((cells, cells), np.float32)
    weight = 1.0
    while (cells := 2 * cells + 1) < side and (weight := weight * roughness) > 0.05:
        finer = weight * rng.standard_normal((cells, cells), np.float32)
        total = cv2.resize(total, (cells, cells), interpolation=cv2.INTER_CUBIC) + finer
    total = cv2.resize(total, (side, side), interpolation=cv2.INTER_CUBIC)
    return np.asarray((total - total.mean()) / (total.std() + 1e-6), np.float32)


def facets(rng: Rng, side: int, width: float) -> Array:
    """The flat faces of a fracture, each with its own value about 0."""
    is_far = rng.random((side, side), np.float32) > 1 / max(2, width) ** 2
    faces = cv2.distanceTransformWithLabels(is_far.view(np.uint8), cv2.DIST_L2, 3)[1]
    return np.asarray(rng.standard_normal(faces.max() + 1, np.float32)[faces])


def outline(rng: Rng, length: float, ragged: float, angle: float | None = None) -> Array:
    """A closed curve about 0, as complex points. `ragged` runs from a drop's 0 to a shard's 1."""
    waves, turn = np.arange(2, 20)[:, None], np.linspace(0, 2 * np.pi, 64, endpoint=False)
    sizes = rng.normal(size=waves.shape) * (0.15 + 0.45 * ragged) / waves ** (2 - 0.8 * ragged)
    radius = np.exp((sizes * np.cos(waves * turn + 7 * rng.random(waves.shape))).sum(0))
    points = radius * (np.cos(turn) + 1j * np.sin(turn) * between(rng, 0.75 - 0.45 * ragged, 1))
    points *= np.exp(1j * (rng.uniform(0, 7) if angle is None else angle))
    return np.asarray(points * length / 2 / abs(points).max())


def path(rng: Rng, length: float, angle: float, bend: float, jag: float = 0) -> Array:
    """Complex points from 0. Its heading drifts by about `bend`, and jumps by about `jag`."""
    count = int(np.clip(length / 2, 6, 64))
    drift = np.cumsum(np.cumsum(rng.normal(size=count)) + rng.normal() * count**0.5)
    runs = rng.normal(size=count)[np.cumsum(rng.random(count) < 0.25) % count]
    jumps = runs + 0.7 * rng.normal(size=count)
    heading = angle + bend * drift / count**1.5 + jag * jumps
    return np.append(0, np.cumsum(np.exp(1j * heading)) * length / count)


def ribbon(rng: Rng, points: Array, width: float, uneven: float, blunt: bool = False) -> Array:
    """The outline of a path that tapers at its end and, unless `blunt`, at its start."""
    along = np.linspace(0.5 if blunt else 0, 1, len(points))
    swell = np.interp(along, np.linspace(0, 1, 14), rng.normal(size=14))
    swell += 0.5 * rng.normal(size=len(points))
    widths = width * abs(np.sin(np.pi * along)) ** 0.6 * np.exp(uneven * swell)
    normal = 1j * np.exp(1j * np.angle(np.gradient(points))) * widths / 2
    return np.concatenate([points + normal, (points - normal)[::-1]])


def filled(side: int, outlines: Sequence[Array]) -> Array:
    """How much of each pixel the outlines cover, with 0 at the centre."""
    fine = np.zeros((2 * side, 2 * side), np.uint8)
    for points in outlines:
        corners = (np.stack([points.real, points.imag], 1) * 2 + side) * 16
        cv2.fillPoly(fine, [corners.astype(np.int32)], (255,), shift=4)
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
