"""Images for people and for other programs to look at."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[Any]


def grid(pixels: Tensor, columns: int, gap: int = 2) -> Array:
    """(N, C, H, W) floats as one 8-bit (C, H, W) picture, on white."""
    count, channels, height, width = pixels.shape
    rows = -(-count // columns)
    cells = np.full((rows * columns, channels, height + gap, width + gap), 255, np.uint8)
    cells[:count, :, :height, :width] = (pixels.float().clamp(0, 1) * 255).round().cpu().numpy()
    sheet = cells.reshape(rows, columns, *cells.shape[1:]).transpose(2, 0, 3, 1, 4)
    return sheet.reshape(channels, rows * (height + gap), -1)[:, :-gap, :-gap]


def encode(pixels: Array, suffix: str = ".png") -> bytes:
    """(C, H, W) integers as a file's bytes. PNG keeps the depth."""
    quality = (
        [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_OPTIMIZE, 1] if suffix == ".jpg" else []
    )
    return cv2.imencode(suffix, pixels[::-1].transpose(1, 2, 0), quality)[1].tobytes()


def write_png(path: Path, pixels: Array) -> None:
    path.write_bytes(encode(pixels))
