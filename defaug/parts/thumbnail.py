"""The small grey picture by which a photo is compared with others, and two views of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from defaug.defects import Array, Size

SIDE = 160
GRAIN, WIDE = 96, 144
"""Photos are aligned by the middle of their grain, and then checked over nearly all of it."""
OUTLINE = 32


@dataclass(frozen=True, slots=True)
class Thumbnail:
    png: bytes
    size: Size
    """The photo's own."""

    @classmethod
    def of(cls, pixels: Array) -> "Thumbnail":
        size = pixels.shape[1], pixels.shape[2]
        shrunk = _scaled(size, SIDE / math.sqrt(math.prod(size)))
        plane = pixels[0]
        if len(pixels) > 1:
            plane = cv2.addWeighted(
                cv2.addWeighted(plane, 0.5, pixels[2], 0.5, 0), 0.5, pixels[1], 0.5, 0
            )
        grey = _resized(plane, shrunk).astype(np.float32)
        if pixels.itemsize > 1:
            grey *= 255 / max(1, grey.max())
        return cls(cv2.imencode(".png", grey.round().astype(np.uint8))[1].tobytes(), size)

    @property
    def grey(self) -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_GRAYSCALE))

    def views(self, typical_side: float) -> tuple[Array, Array]:
        """The surface grain as signed bytes, and the outline.

        Photos share one scale, so that different crops of a part still align.
        """
        grey, side = self.grey.astype(np.float32), math.sqrt(math.prod(self.size))
        scale = min(max(1.25 * GRAIN / typical_side, 0.5 * GRAIN / side), 3 * GRAIN / side)
        outline = _resized(grey, (OUTLINE, OUTLINE))
        grain = _grain(_resized(grey, _scaled(self.size, scale)))
        grain *= 127 / max(float(np.abs(grain).max()), 1e-2)
        return grain.round().astype(np.int8), outline


def typical_side(thumbnails: Sequence[Thumbnail]) -> float:
    """In coarse steps, so that one more photo seldom changes how the others compare."""
    return float(2 ** (round(np.median([math.log2(math.prod(t.size)) for t in thumbnails])) / 2))


def _scaled(size: Size, scale: float) -> Size:
    height, width = (max(1, round(length * min(1, scale))) for length in size)
    return height, width


def _resized(plane: Array, size: Size) -> Array:
    return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_AREA)


def _grain(grey: Array) -> Array:
    top, left = (max(0, length - WIDE) // 2 for length in grey.shape)
    grey = grey[top : top + WIDE, left : left + WIDE]
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1)
    energy = cv2.GaussianBlur(detail * detail, (0, 0), 1.5)
    # The root of the energy would level edges with the grain. This higher power silences them.
    usual = max(float(np.median(energy)), 0.02)
    detail = detail / usual**0.5 / (2 + energy / usual) ** 1.5
    # Streaks and a line-scan camera's own pattern run the whole length of a photo.
    detail = detail - detail.mean(axis=0, keepdims=True)
    detail = detail - detail.mean(axis=1, keepdims=True)
    spare = [WIDE - length for length in detail.shape]
    return np.pad(detail, [(n // 2, n - n // 2) for n in spare])
