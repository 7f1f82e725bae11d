"""What `classical` does to a batch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from defaug import Batch
from defaug_plugins.augmenters.classical import Classical
from defaug_plugins.augmenters.named import NamedAugmentation
from defaug_plugins.augmenters.warp import draw_matrices, to_mask, warp, warp_defects

VALUES_PER_THREAD = 1 << 19
NOISE_VALUES = 1 << 18


class ClassicalTransform:
    def __init__(self, options: Classical) -> None:
        self.options = options
        self.named = [NamedAugmentation(entry) for entry in options.kornia]
        self.moves = any(
            (options.horizontal_flip, options.vertical_flip, options.shift, options.rotation)
        )

    def __call__(self, batch: Batch) -> Batch:
        if not len(batch):
            return batch
        for augmentation in self.named:
            batch = augmentation(batch)
        count, device = len(batch), batch.pixels.device
        matrices = draw_matrices(self.options, count, device)
        gains = batch.pixels.new_empty(count, 1, 1, 1).uniform_(*self.options.brightness)
        noise = _noise(batch.pixels) if self.options.noise else None

        plain, pixels = replace(batch, defects=None), _empty_like(batch.pixels)
        masks = None if batch.masks is None else torch.empty_like(batch.masks)
        for rows in _slices(pixels):
            moved = self._move(plain[rows], matrices[rows])
            lit = torch.mul(moved.pixels, gains[rows], out=pixels[rows])
            if noise is not None:
                lit.add_(noise[rows], alpha=self.options.noise)
            lit.clamp_(0, 1)
            if masks is not None and moved.masks is not None:
                masks[rows] = moved.masks
        defects = (
            batch.defects and warp_defects(batch.defects, matrices) if self.moves else batch.defects
        )
        return replace(batch, pixels=pixels, masks=masks, defects=defects)

    def _move(self, batch: Batch, matrices: Tensor) -> Batch:
        if not self.moves:
            return batch
        planes = batch.pixels if batch.masks is None else torch.cat([batch.pixels, batch.masks], 1)
        planes = warp(planes, matrices, whole_pixels=not self.options.rotation)
        if batch.masks is None:
            return replace(batch, pixels=planes)
        return replace(batch, pixels=planes[:, :-1], masks=to_mask(planes[:, -1:]))


def _empty_like(pixels: Tensor) -> Tensor:
    """NumPy asks Linux for huge pages. Faulting in torch's small ones is a fifth of the work."""
    if not pixels.is_cpu:
        return pixels.new_empty(pixels.shape)
    return torch.from_numpy(np.empty(pixels.nbytes, np.uint8)).view(pixels.dtype).view(pixels.shape)


def _slices(pixels: Tensor) -> list[slice]:
    """The whole batch, but on a CPU a few megabytes at a time, which stay in its cache."""
    if not pixels.is_cpu:
        return [slice(None)]
    # The warp gives each thread whole images.
    step = torch.get_num_threads() * max(1, VALUES_PER_THREAD // pixels[0].numel())
    return [slice(start, start + step) for start in range(0, len(pixels), step)]


def _noise(pixels: Tensor) -> Tensor:
    """Standard normal noise, with each image's taken from its own window on one fresh draw.

    On a CPU, drawing every value of a large batch costs more than the warp, so there the windows
    overlap. No value occurs twice in one image, or at the same place in two.
    """
    count, values = len(pixels), pixels[0].numel()
    step = min(values, max(1, NOISE_VALUES // count)) if pixels.is_cpu else values
    draw = pixels.new_empty(values + step * (count - 1)).normal_()
    return draw.unfold(0, values, step).view(pixels.shape)
