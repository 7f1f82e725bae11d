"""From a noisy thumbnail to a full image, one scale at a time."""

import math

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d, grid_sample, interpolate

from defaug_plugins.generators.patch_synthesis.level import Level
from defaug_plugins.generators.patch_synthesis.options import PatchSynthesis

SEARCHED_SIDE = 40
"""Up to this side, all patches are compared. Above it, that would take seconds."""
MASK_WEIGHT = 2.0
"""In standard deviations of the photo. It keeps a defect in view at scales that blur it away."""


def resized(image: Tensor, size: tuple[int, int]) -> Tensor:
    return interpolate(image[None], size, mode="bilinear", antialias=True)[0]


class Pyramid:
    """A photo at every scale, with its masks as more channels."""

    def __init__(self, pixels: Tensor, mask: Tensor, options: PatchSynthesis) -> None:
        self.options, self.channels = options, len(pixels)
        self.mean = pixels.mean((1, 2), keepdim=True)
        self.unit = (pixels - self.mean).square().mean(0).mean().sqrt().clamp(min=1e-6)
        pixels = (pixels - self.mean) / self.unit
        height, width = pixels.shape[1:]
        full = math.sqrt(height * width)

        def at(side: float) -> Tensor:
            size = (max(1, round(height * side / full)), max(1, round(width * side / full)))
            return torch.cat([resized(pixels, size), MASK_WEIGHT * adaptive_max_pool2d(mask, size)])

        sides = [min(options.coarsest, full / 2)]
        while sides[-1] * 1.35 < min(SEARCHED_SIDE, full):
            sides.append(sides[-1] * 1.35)
        self.coarse = [Level(at(side), 7, 1) for side in sides]
        count = math.ceil(math.log(full / sides[-1], 1.6))
        finer = [sides[-1] * (full / sides[-1]) ** (n / count) for n in range(1, count + 1)]
        self.fine = [Level(at(side), 5, 2) for side in finer]

    def draw(self, variation: float) -> tuple[Tensor, Tensor, float]:
        """New pixels, their mask, and the largest share of them that is one piece of the photo."""
        guess = _disturbed(self.coarse[0].source, self.channels, variation)
        for level in self.coarse:
            guess = resized(guess, level.size)
            for _ in range(3):
                field = level.search(guess, self.options.completeness)
                guess = level.paint(field, 2)
        for reach in (2, 1):
            field = level.refine(level.paint(field, 2), field, reach)
        for finer in self.fine:
            field = finer.inside(_enlarged(field, level, finer))
            level = finer
            for reach in (8, 4, 2, 1, 1):
                field = level.refine(level.paint(field, 2), field, reach)
        image = level.paint(field, 0.8)
        copied = (field[0] * 2 * level.size[1] + field[1]).unique(return_counts=True)[1].max()
        mask = (image[self.channels :] > MASK_WEIGHT / 2).float()
        return (
            image[: self.channels] * self.unit + self.mean,
            mask,
            float(copied / field[0].numel()),
        )


def _disturbed(source: Tensor, channels: int, variation: float) -> Tensor:
    """The thumbnail, bent and with noise. The bend moves a defect, which noise alone would not."""
    size = source.shape[1:]
    rows, columns = ((2 * torch.arange(side) + 1) / side - 1 for side in size)
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    bend = interpolate(torch.randn(1, 2, 3, 3), size, mode="bicubic")
    grid = (grid + 0.15 * variation * bend).permute(0, 2, 3, 1)
    guess = grid_sample(source[None], grid, padding_mode="reflection", align_corners=False)[0]
    guess[:channels] += 0.75 * variation * source[:channels].std(correction=0) * torch.randn(size)
    return guess


def _enlarged(field: Tensor, old: Level, new: Level) -> Tensor:
    zoom = torch.tensor(new.size) / torch.tensor(old.size)
    spread = interpolate(field[None].float(), new.places.shape[1:], mode="nearest-exact")[0]
    return (spread * zoom[:, None, None]).round().long()
