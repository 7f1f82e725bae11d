"""Find where on another photo a defect's surroundings recur."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from defaug_plugins.generators.transplant.fields import Array, blur, distance_from, exposure, fill

REACH = 0.04
"""How far surroundings count, as a share of the photo's side."""
SEARCHED_SIDE = 128
ALIKE = 0.05**2
"""A mean squared difference, relative to the exposure, that still passes for the same surface."""


@dataclass(frozen=True)
class Graft:
    """A defect with its surroundings, cut from its photo."""

    pixels: Array
    mask: Array
    exposure: Array
    play: tuple[range, range]
    """The rows and columns that its top left may move to."""
    look: Array
    """The window as it would be without the defect, relative to the exposure."""
    weights: Array


@dataclass(frozen=True)
class Site:
    photo: Array
    corner: tuple[int, int]
    """The top left of the window, which may reach past the photo."""
    misfit: float

    def window(self, size: tuple[int, ...]) -> Array:
        return _cut(self.photo, self.corner, size)

    def frame(self, window: Array) -> Array:
        """A window's values at their place in the photo, with zeros around."""
        framed = np.zeros((*self.photo.shape[:2], window.shape[2]), np.float32)
        top, left = self.corner
        seen = window[max(0, -top) :, max(0, -left) :]
        place = framed[max(0, top) :, max(0, left) :][: len(seen), : seen.shape[1]]
        place[:] = seen[: len(place), : place.shape[1]]
        return framed


def cut_graft(pixels: Array, mask: Array, feather: float, pinned: Array) -> Graft:
    """`pinned` says whether it must stay by the top or bottom, and whether by a side."""
    frame = mask.shape[:2]
    reach = max(2.0, REACH * float(np.sqrt(frame[0] * frame[1])))
    margin = round(3 * reach + feather)
    points = np.argwhere(mask[..., 0])
    first, last = points.min(0), points.max(0) + 1
    start, stop = np.maximum(first - margin, 0), np.minimum(last + margin, frame)
    before, after = first, frame - last
    gap = np.minimum(before, after)
    # One that the frame cuts off cannot leave that edge at all, or the cut would show.
    before, after = (np.where(pinned | (gap == 0), gap, room) for room in (before, after))
    rows, columns = (
        range(start[axis] - before[axis], start[axis] + after[axis] + 1) for axis in range(2)
    )
    level = exposure(pixels, mask)
    pixels, mask = (values[start[0] : stop[0], start[1] : stop[1]] for values in (pixels, mask))
    distance = distance_from(mask)
    look = fill(pixels / level, (distance > 1).astype(np.float32))
    # What lay under the defect is a guess, so it counts for less than what lay beside it.
    weights = np.where(distance > 1, np.exp(-distance / reach), 0.25).astype(np.float32)
    return Graft(pixels, mask, level, (rows, columns), look, weights)


def find_site(graft: Graft, photo: Array, rng: np.random.Generator) -> Site:
    """A random one of the places that fit about as well as the best."""
    rows, columns = graft.play
    step = max(1, min(photo.shape[:2]) // SEARCHED_SIDE)
    size = (len(rows) + len(graft.mask) - 1, len(columns) + graft.mask.shape[1] - 1)
    searched = _cut(photo, (rows.start, columns.start), size) / exposure(photo)
    scene, look = (blur(v, step)[::step, ::step] for v in (searched, graft.look))
    weights = graft.weights[::step, ::step]
    weights = weights / (weights.sum() * look.shape[2])
    misfit = (
        cv2.matchTemplate((scene**2).sum(2), weights, cv2.TM_CCORR)
        - 2 * cv2.matchTemplate(scene, weights * look, cv2.TM_CCORR)
        + (weights * look**2).sum()
    )[: len(rows[::step]), : len(columns[::step])]
    best = max(0.0, float(misfit.min()))
    near = np.argwhere(misfit <= 1.1 * best + ALIKE)
    row, column = near[rng.integers(len(near))]
    return Site(photo, (rows[row * step], columns[column * step]), max(best, ALIKE))


def visibility(graft: Graft, site: Site) -> float:
    """How much the defect would change the photo there, in all."""
    host = site.window(graft.mask.shape) / exposure(site.photo)
    return float((graft.mask * np.abs(graft.pixels / graft.exposure - host)).sum())


def _cut(photo: Array, corner: tuple[int, int], size: tuple[int, ...]) -> Array:
    rows, columns = (
        np.arange(corner[axis], corner[axis] + size[axis]).clip(0, photo.shape[axis] - 1)
        for axis in range(2)
    )
    window: Array = photo[rows][:, columns]
    return window
