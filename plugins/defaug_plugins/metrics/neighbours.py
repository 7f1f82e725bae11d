"""Pixel distances between images, whichever way they are flipped."""

import math

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from defaug import Context, Images

THUMBNAIL_PIXELS = 64 * 64
ROWS = 256


def thumbnails(images: Images) -> Tensor:
    """Small copies. They keep the search quick, and a copy that lost its grain still matches."""
    scale = min(1, math.sqrt(THUMBNAIL_PIXELS / math.prod(images.spec.size)))
    height, width = (max(1, round(side * scale)) for side in images.spec.size)
    return torch.cat([adaptive_avg_pool2d(b.pixels, (height, width)) for b in images.batches()])


def distances(first: Tensor, second: Tensor) -> Tensor:
    """The root-mean-square difference of every pair, at the closest of the four flips."""
    # In fp32, cdist's rounding would exceed the distances between low-contrast photos.
    flips = torch.stack([first, first.flip(2), first.flip(3), first.flip(2, 3)]).double()
    rows = flips.flatten(0, 1).flatten(1)
    parts = [torch.cdist(rows, part.flatten(1).double()) for part in second.split(4 * ROWS)]
    return torch.cat(parts, 1).view(4, len(first), -1).amin(0) / math.sqrt(rows.shape[1])


def same_part(first: Images, second: Images) -> Tensor:
    """Which pairs show one physical part. A generated image is a part of its own."""
    codes: dict[object, int] = {}
    a, b = (
        torch.tensor([codes.setdefault(row.group or row, len(codes)) for row in images.rows])
        for images in (first, second)
    )
    return a[:, None] == b


def nearest(
    images: Images, real: Images, context: Context, *, other_parts: bool = False
) -> tuple[Tensor, Tensor]:
    """Each image's distance to its nearest real photo, and that photo's index."""
    photos, found = thumbnails(real), []
    starts = range(0, len(images), ROWS)
    for start in context.track(starts, "nearest photos", len(starts)):
        some = images.with_rows(images.rows[start : start + ROWS])
        apart = distances(thumbnails(some), photos)
        if other_parts:
            apart[same_part(some, real)] = math.inf
        found.append(apart.min(1))
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])
