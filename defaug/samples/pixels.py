"""Conversions between stored integers and the floats that plugins see."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from defaug.defects import Array
from defaug.samples.spec import ImageSpec, Size


def resize(pixels: Tensor, size: Size) -> Tensor:
    """The one resize of training, prediction and export, for floats on the stored scale."""
    return interpolate(pixels, size=size, mode="bilinear", antialias=True).round_()


def resize_stored(pixels: Array, size: Size) -> Array:
    """Resize one (C, H, W) photo at its own depth."""
    if pixels.shape[1:] == size:
        return np.ascontiguousarray(pixels)
    resized = np.empty((len(pixels), *size), pixels.dtype)
    for plane, result in zip(pixels, resized, strict=True):  # one at a time, to spare memory
        result[:] = resize(torch.from_numpy(plane.astype(np.float32))[None, None], size)[
            0, 0
        ].numpy()
    return resized


def stored_white(spec: ImageSpec) -> int:
    """The stored value that maps to 1, at the set's own depth."""
    return 255 if spec.depth == 8 else spec.white


def match_channels(pixels: Tensor, channels: int) -> Tensor:
    if pixels.shape[1] == channels:
        return pixels
    if channels == 3:
        return pixels.expand(-1, 3, -1, -1)
    red, green, blue = pixels.chunk(3, dim=1)
    return (77 * red + 150 * green + 29 * blue) / 256


def to_unit(stored: Array, spec: ImageSpec) -> Tensor:
    """Stored (N, C, H, W) integers as floats in [0, 1], with the spec's channels."""
    white = 255 if stored.dtype == np.uint8 else spec.white
    floats = torch.from_numpy(stored.astype(np.float32, order="C"))
    return match_channels(floats.div_(white).clamp_(max=1), spec.channels)


def to_stored(pixels: Tensor, spec: ImageSpec) -> Array:
    dtype = np.uint8 if spec.depth == 8 else np.uint16
    scaled = pixels.detach().float().clamp(0, 1).mul_(stored_white(spec)).round_()
    return scaled.cpu().numpy().astype(dtype, order="C")
