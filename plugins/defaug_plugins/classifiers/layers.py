"""Parts that the classifiers share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Subtracts a mean and divides by a deviation. Three of each turn grey into colour."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = (0.5,), std: Sequence[float] = (0.25,)) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std


class PoolAndFlatten(nn.Module):
    """Averages maps of a known shape down to at most `side` cells each way, and flattens them.

    The values are adaptive average pooling's. As two matrix products it has a deterministic CUDA
    backward, and runs on MPS whether or not the sizes divide.
    """

    rows: Tensor
    columns: Tensor

    def __init__(self, channels: int, height: int, width: int, side: int) -> None:
        super().__init__()
        self.register_buffer("rows", _averages(height, side), persistent=False)
        self.register_buffer("columns", _averages(width, side), persistent=False)
        self.features = channels * len(self.rows) * len(self.columns)
        self.pools = max(height, width) > side

    def forward(self, maps: Tensor) -> Tensor:
        if self.pools:
            maps = self.rows @ (maps @ self.columns.T)
        return maps.flatten(1)


def _averages(length: int, most: int) -> Tensor:
    cells = min(length, most)
    cell, place = torch.arange(cells)[:, None], torch.arange(length)
    overlaps = ((place + 1) * cells > cell * length) & (place * cells < (cell + 1) * length)
    return overlaps / overlaps.sum(1, keepdim=True)


def keep_variance(body: nn.Module, slope: float = 0.0) -> None:
    """He initialisation. With torch's default, the signal fades in a deep net without norms."""
    for layer in body.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, slope)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def quiet_head(features: int, classes: int) -> nn.Linear:
    """A head that starts near equal odds, so that its first errors do not upset the body."""
    head = nn.Linear(features, classes)
    nn.init.normal_(head.weight, std=0.1 * features**-0.5)
    nn.init.zeros_(head.bias)
    return head
