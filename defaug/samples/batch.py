"""The tensors that cross every plugin boundary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from defaug.defects import LEAST_COVER, Defect, Defects

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    pixels: Tensor
    """Floats in [0, 1], as (N, C, H, W)."""
    labels: Tensor
    """Class indices, as (N,)."""
    masks: Tensor | None = None
    """Floats, 1 on any defect and 0 elsewhere, as (N, 1, H, W). Left out, they follow `defects`."""
    masked: Tensor | None = None
    """Which rows are annotated, as (N,) booleans. `None` with `masks` means all of them."""
    defects: Sequence[Defects | None] | None = None
    """Each row's defects with their classes and boxes, or `None` for a row without annotation."""
    made_from: Sequence[Sequence[str]] | None = None
    """From a generator: the `id`s of the training rows that show in each image, donor first."""

    def __post_init__(self) -> None:
        if self.masks is None and self.defects is not None:
            masks, masked = masks_of(self.defects, self.pixels)
            object.__setattr__(self, "masks", masks)
            object.__setattr__(self, "masked", masked)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> Batch:
        def some(values: Sequence[T] | None) -> list[T] | None:
            if values is None:
                return None
            return [values[row] for row in torch.arange(len(self))[_on_cpu(rows)].tolist()]

        masks, masked = (None if t is None else t[rows] for t in (self.masks, self.masked))
        lists = some(self.defects), some(self.made_from)
        return Batch(self.pixels[rows], self.labels[rows], masks, masked, *lists)

    def to(self, device: torch.device | str) -> Batch:
        masks, masked = (None if t is None else t.to(device) for t in (self.masks, self.masked))
        pixels, labels = self.pixels.to(device), self.labels.to(device)
        return replace(self, pixels=pixels, labels=labels, masks=masks, masked=masked)

    def moved(self, move: Callable[[Tensor], Tensor]) -> Batch:
        """With pixels, masks and boxes all moved by one function of (N, C, H, W) images.

        It is called several times, so draw its random parameters before.
        """
        pixels = move(self.pixels)
        if self.masks is None:
            return replace(self, pixels=pixels)
        # Taking away a blank image's result keeps a fill colour from counting as a defect.
        blank = move(torch.zeros_like(self.pixels))[:, :1]

        def cover(masks: Tensor) -> Tensor:
            return (move(masks.expand_as(self.pixels))[:, :1] - blank > LEAST_COVER).to(masks.dtype)

        defects = self.defects and _moved(self.defects, self.pixels, cover)
        return replace(self, pixels=pixels, masks=cover(self.masks), defects=defects)


def _on_cpu(rows: Tensor | slice) -> Tensor | slice:
    return rows.cpu() if isinstance(rows, Tensor) else rows


def masks_of(defects: Sequence[Defects | None], pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's union, and which rows are annotated."""
    masks = np.zeros((len(defects), 1, *pixels.shape[2:]), bool)
    for mask, mine in zip(masks, defects, strict=True):
        if mine:
            mask[0] = mine.union()
    masked = torch.tensor([mine is not None for mine in defects], dtype=torch.bool)
    return torch.from_numpy(masks).to(pixels.device, torch.float32), masked.to(pixels.device)


def _moved(
    defects: Sequence[Defects | None], pixels: Tensor, cover: Callable[[Tensor], Tensor]
) -> list[Defects | None]:
    """Every row's first defect is moved as a mask, then every second one, and so on."""
    found: list[list[Defect]] = [[] for _ in defects]
    for place in range(max(len(mine or ()) for mine in defects)):
        alone = [mine and Defects(mine.size, mine.items[place : place + 1]) for mine in defects]
        after = cover(before := masks_of(alone, pixels)[0])
        for row, one in enumerate(alone):
            if one and torch.equal(before[row], after[row]):
                found[row].append(one[0])
            elif one and (new := Defect.from_mask(one[0].label, after[row, 0].cpu())):
                found[row].append(replace(new, mask=None) if one[0].mask is None else new)
    pairs = zip(defects, found, strict=True)
    return [None if old is None else Defects(old.size, new) for old, new in pairs]
