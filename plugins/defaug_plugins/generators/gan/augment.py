"""Differentiable augmentation of what the critic sees, so that it cannot memorise few photos.

Real and generated images are treated alike, and each change can be told from its absence, so
the generator does not learn to make them.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


def augment(images: Tensor, kinds: Iterable[str]) -> Tensor:
    for kind in kinds:
        images = {"light": _light, "shift": _shift, "cutout": _cutout}[kind](images)
    return images


def sharpen(images: Tensor, amount: float) -> Tensor:
    """Surface texture is faint beside shading, so a critic would otherwise learn it last."""
    if not amount:
        return images
    blurred = images
    for axis in (2, 3):
        inner = blurred.shape[axis] - 1
        before = torch.cat([blurred.narrow(axis, 0, 1), blurred.narrow(axis, 0, inner)], axis)
        after = torch.cat([blurred.narrow(axis, 1, inner), blurred.narrow(axis, inner, 1)], axis)
        blurred = (before + after + 2 * blurred) / 4
    return images + amount * (images - blurred)


def _light(images: Tensor) -> Tensor:
    offset, gain = (torch.rand(2, len(images), 1, 1, 1, device=images.device) - 0.5).unbind()
    mean = images.mean((1, 2, 3), keepdim=True)
    return (images - mean) * (1 + gain / 2) + mean + offset / 2


def _shift(images: Tensor) -> Tensor:
    """By up to an eighth of each side, with zeros moving in."""
    for axis in (2, 3):
        side = images.shape[axis]
        places = _places(images, axis, -(side // 8), side // 8 + 1)
        inside = (places >= 0) & (places < side)
        images = images.gather(axis, (places % side).expand_as(images)) * inside
    return images


def _cutout(images: Tensor) -> Tensor:
    """A hole of half of each side."""
    rows, columns = (
        _places(images, axis, 1 - images.shape[axis], 1).abs() < images.shape[axis] // 4
        for axis in (2, 3)
    )
    return images * ~(rows & columns)


def _places(images: Tensor, axis: int, low: int, high: int) -> Tensor:
    """The coordinates along an axis, moved by a random offset for each image."""
    along = torch.arange(images.shape[axis], device=images.device)
    offsets = torch.randint(low, high, (len(images), 1, 1, 1), device=images.device)
    return (along[:, None] if axis == 2 else along) + offsets
