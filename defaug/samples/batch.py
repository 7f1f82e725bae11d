"""The tensors that cross every plugin boundary."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    pixels: Tensor
    """Floats in [0, 1], as (N, C, H, W)."""
    labels: Tensor
    """Class indices, as (N,)."""
    masks: Tensor | None = None
    """Floats, 1 on a defect and 0 elsewhere, as (N, 1, H, W). Zero where a row has no mask."""
    masked: Tensor | None = None
    """Which rows have a mask, as (N,) booleans. `None` with `masks` means all of them."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> Batch:
        masks, masked = (None if t is None else t[rows] for t in (self.masks, self.masked))
        return Batch(self.pixels[rows], self.labels[rows], masks, masked)

    def to(self, device: torch.device | str) -> Batch:
        masks, masked = (None if t is None else t.to(device) for t in (self.masks, self.masked))
        return Batch(self.pixels.to(device), self.labels.to(device), masks, masked)
