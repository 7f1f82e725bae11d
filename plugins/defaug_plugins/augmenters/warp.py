"""Flips, rotation and shift as one Kornia warp."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from kornia.geometry.transform import remap
from torch import Tensor

from defaug import Defects
from defaug_plugins.augmenters.classical import Classical

# At any angle, bilinear sampling leaves a lone pixel at least a quarter of its weight somewhere.
MASK_THRESHOLD = 0.24


def to_mask(coverage: Tensor) -> Tensor:
    """A resampled mask as zeros and ones again."""
    return (coverage > MASK_THRESHOLD).to(coverage.dtype)


def draw_matrices(options: Classical, count: int, device: torch.device) -> Tensor:
    """(N, 2, 3) maps from an output pixel to its source, both measured from the centre."""
    flip_x, flip_y, turn = torch.rand(3, count, device=device)
    sign_x = torch.where(flip_x < options.horizontal_flip, -1.0, 1.0)
    sign_y = torch.where(flip_y < options.vertical_flip, -1.0, 1.0)
    angle = (2 * turn - 1) * math.radians(options.rotation)
    cos, sin = angle.cos(), angle.sin()
    linear = torch.stack([sign_x * cos, -sign_x * sin, sign_y * sin, sign_y * cos], 1)
    linear = linear.view(count, 2, 2)
    shift = torch.randint(-options.shift, options.shift + 1, (count, 1, 2), device=device)
    return torch.cat([linear, (linear * shift).sum(2, keepdim=True)], 2)


def warp_defects(defects: Sequence[Defects | None], matrices: Tensor) -> list[Defects | None]:
    """Each defect in its own window, which costs far less than a frame for each."""

    def moved(mine: Defects, backward: np.ndarray) -> Defects:
        centre, linear = np.array(mine.size[::-1]) / 2, np.linalg.inv(backward[:, :2])
        shift = centre - linear @ (centre + backward[:, 2])
        return mine.warped(np.column_stack([linear, shift]), edges=True)

    pairs = zip(defects, matrices.cpu().double().numpy(), strict=True)
    return [mine and moved(mine, backward) for mine, backward in pairs]


def warp(planes: Tensor, matrices: Tensor, *, whole_pixels: bool) -> Tensor:
    """Resample each image by its matrix, and repeat its border where the source runs out."""
    height, width = planes.shape[2:]
    x = torch.arange(width, device=planes.device) - (width - 1) / 2
    y = torch.arange(height, device=planes.device)[:, None] - (height - 1) / 2
    maps = []
    for axis, side in enumerate((width, height)):
        a, b, c = (matrices[:, axis, :, None, None] * (2 / max(side - 1, 1))).unbind(1)
        # A row plus a column is far cheaper than `warp_affine`'s product for every pixel.
        # The clamp equals border padding, which MPS lacks in some versions of torch.
        maps.append((a * x + (b * y + c)).clamp_(-1, 1))
    mode = "nearest" if whole_pixels else "bilinear"
    return remap(planes, maps[0], maps[1], mode, align_corners=True, normalized_coordinates=True)
