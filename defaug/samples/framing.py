"""How a model looks at a photo: stretched, in its own shape, or tile by tile.

It is written in whole numbers and without branches on the size, so that ONNX gets the same rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import cast

import torch
from torch import Tensor, sym_max, sym_min

from defaug.defects import Array
from defaug.samples.pixels import resize, resize_stored
from defaug.samples.spec import Size, Sizing


@dataclass(frozen=True)
class Framing:
    size: Size
    size_for: Sizing | None = None
    """Gives each photo or tile a size that follows its own, in place of `size`."""
    tile: int | None = None
    """The side of the squares that the model learnt on, in the photo's own pixels."""

    def seen_size(self, height: int, width: int) -> Size:
        return self.size_for(height, width) if self.size_for else self.size

    def views(self, pixels: Array) -> Iterator[Array]:
        """What the model sees of one stored (C, H, W) photo, one view at a time."""
        (height, tops), (width, lefts) = self._tiling(*pixels.shape[1:])
        size = self.seen_size(height, width)
        for top, left in product(tops.tolist(), lefts.tolist()):
            yield resize_stored(pixels[:, top : top + height, left : left + width], size)

    def all_views(self, pixels: Tensor) -> Tensor:
        """The same for (N, C, H, W) floats on the stored scale, as (N × views, C, h, w)."""
        if self.tile:
            (height, tops), (width, lefts) = self._tiling(*pixels.shape[2:])
            rows, columns = (
                tops[:, None] + torch.arange(height),
                lefts[:, None] + torch.arange(width),
            )
            pixels = pixels[:, :, rows][..., columns].permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        return resize(pixels, self.seen_size(*pixels.shape[2:]))

    def _tiling(self, height: int, width: int) -> list[tuple[int, Tensor]]:
        """Along each axis, a tile's length and where the tiles start. They overlap by half."""
        if not (tile := self.tile):
            return [(height, torch.tensor([0])), (width, torch.tensor([0]))]
        # Up to one and a half tiles, a photo is itself a crop.
        is_frame = sym_min(1, sym_max(0, 2 * sym_max(height, width) - 3 * tile))
        stride, axes = tile // 2, []
        for length in (height, width):
            spare = is_frame * sym_max(0, length - tile)
            starts = stride * torch.arange(1 + (spare + stride - 1) // stride)
            axes.append((cast(int, length - spare), starts.clamp(max=spare)))
        return axes
