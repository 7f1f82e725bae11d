"""Find where on another photo a defect's surroundings recur."""

from dataclasses import dataclass

import cv2
import numpy as np

from defaug import Canvas
from defaug_plugins.generators.transplant.fields import Array, exposure, grey, shrunk
from defaug_plugins.generators.transplant.graft import Graft

SEARCHED_CELLS = 96
LIGHT_SHARE = 0.15
"""How much of a difference in brightness counts against a place. Relighting mends the rest."""


@dataclass(frozen=True)
class Site:
    left: int
    top: int
    misfit: float
    """The weighted mean of the squared differences, relative to the exposure."""


class Host:
    """A photo to search, shrunk by a graft's zoom."""

    def __init__(self, photo: Canvas, zoom: int) -> None:
        self.photo, self.zoom, self.exposure = photo, zoom, exposure(photo)
        self.canvas = Canvas(photo.read(step=zoom), 1, photo.channels) if zoom > 1 else photo

    def window(self, left: int, top: int, size: tuple[int, int], step: int = 1) -> Array:
        pixels = self.canvas.read((left, top, left + size[1], top + size[0]), step)
        return pixels / np.float32(self.exposure)

    def find(
        self, graft: Graft, weights: Array, good_enough: float, rng: np.random.Generator
    ) -> Site | None:
        """A random one of the places that are good enough, or else the best."""
        step, (height, width) = graft.step, graft.size
        if not (ranges := self._ranges(graft, rng)):
            return None
        (left, right), (top, bottom) = ranges
        left, top = left // step * step, top // step * step
        look = grey(graft.sound)
        misfits = _misfits(
            grey(self.window(left, top, (bottom + height - top, right + width - left), step)),
            shrunk(look, step),
            shrunk(weights, step),
        )
        x, y, w, h = graft.bounds
        for x0, y0, x1, y1 in (
            [n // self.zoom for n in defect.window] for defect in self.photo.defects
        ):
            rows = slice(max(0, (y0 - y - h - top) // step - 1), max(0, (y1 - y - top) // step + 2))
            columns = slice(
                max(0, (x0 - x - w - left) // step - 1), max(0, (x1 - x - left) // step + 2)
            )
            misfits[rows, columns] = np.inf
        if not np.isfinite(best := float(misfits.min())):
            return None
        # Only hollows, so that an edge lies on its twin and not a little beside it.
        is_hollow = misfits <= cv2.erode(misfits, np.ones((3, 3), np.uint8))
        found = np.argwhere(is_hollow & (misfits <= max(best, good_enough)))
        row, column = found[rng.integers(len(found))].tolist()
        site = Site(left + column * step, top + row * step, float(misfits[row, column]))
        return (
            self._refined(site, graft, look, weights)
            if step > 1 and site.misfit < 4 * good_enough + 0.05
            else site
        )

    def _refined(self, site: Site, graft: Graft, look: Array, weights: Array) -> Site:
        step = graft.step
        size = graft.size[0] + 2 * step, graft.size[1] + 2 * step
        scene = grey(self.window(site.left - step, site.top - step, size))
        misfits = _misfits(scene, look, weights)
        row, column = divmod(int(misfits.argmin()), misfits.shape[1])
        left, top = site.left - step + column, site.top - step + row
        # The misfit is compared with others at the coarse step.
        coarse = grey(self.window(left, top, graft.size, step))
        return Site(
            left, top, float(_misfits(coarse, shrunk(look, step), shrunk(weights, step))[0, 0])
        )

    def _ranges(self, graft: Graft, rng: np.random.Generator) -> list[tuple[int, int]]:
        """For x and y, the first and the last corner to try. Empty if the defect does not fit."""
        box, ranges = graft.bounds, []
        at_home, most = rng.random() < 0.5, SEARCHED_CELLS * graft.step
        for axis, length in enumerate(self.canvas.size[::-1]):
            first, last = -box[axis], length - box[axis] - box[axis + 2]
            # One that the frame cuts off cannot leave that edge, or the cut would show.
            sides = set(np.sign(graft.edges[np.abs(graft.edges[:, axis]) > 0.7, axis]))
            if last < first and (len(sides) < 2 and first - last > 0.2 * length):
                return []
            if len(sides) > 1 or last < first:
                first = last = (first + last) // 2
            elif sides:
                first = last = first if min(sides) < 0 else last
            elif last - first > most:
                home = (graft.place[axis] + 1) * length / 2 - graft.size[1 - axis] / 2
                middle = home if at_home else rng.uniform(first, last)
                first = round(min(max(middle - most / 2, first), last - most))
                last = first + most
            ranges.append((first, last))
        return ranges


def _misfits(scene: Array, look: Array, weights: Array) -> Array:
    weights = weights / weights.sum()
    mean = float((weights * look).sum())
    scene, look = scene - np.float32(mean), look - np.float32(mean)
    squares, products, means = (
        cv2.matchTemplate(values, kernel, cv2.TM_CCORR)
        for values, kernel in ((scene * scene, weights), (scene, weights * look), (scene, weights))
    )
    misfits: Array = squares - 2 * products + (weights * look * look).sum()
    return misfits - (1 - LIGHT_SHARE) * means * means
