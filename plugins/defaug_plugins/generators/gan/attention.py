"""The rawhide paper's hybrid attention mechanism."""

import math

import torch
from torch import Tensor, nn

from defaug_plugins.generators.gan.layers import initialised


class HybridAttention(nn.Module):
    """Equations 2 to 6: ECA, then spatial attention. It keeps the shape (N, C, H, W)."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.channel = initialised(nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False))
        self.spatial = initialised(nn.Conv2d(2, 1, 7, padding=3, bias=False))

    def forward(self, maps: Tensor) -> Tensor:
        channel_weights: Tensor = self.channel(maps.mean((2, 3))[:, None]).sigmoid()
        maps = maps * channel_weights[:, 0, :, None, None]
        summary = torch.cat([maps.mean(1, keepdim=True), maps.amax(1, keepdim=True)], dim=1)
        spatial_weights: Tensor = self.spatial(summary).sigmoid()
        return maps * spatial_weights


def eca_kernel_size(channels: int) -> int:
    """Equation 5, with gamma = 2 and b = 1."""
    return int((math.log2(channels) + 1) / 2) | 1
