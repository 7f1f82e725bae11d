"""SSIM between many pairs of images, with Wang et al.'s Gaussian window and constants."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import conv2d

from defaug_plugins.metrics.pixel_metrics import SSIM_WINDOW as WINDOW

SIGMA = 1.5
C1, C2 = 0.01**2, 0.03**2
GRID = 16
VALUES_PER_PASS = 1 << 18  # the maps of one pass then stay in a CPU's cache


class Moments(NamedTuple):
    """What SSIM needs of each image alone. `power` and `variance` hold half of their constant."""

    pixels: Tensor
    mean: Tensor
    power: Tensor
    variance: Tensor

    def take(self, indices: Tensor) -> "Moments":
        return Moments(*(part.index_select(0, indices) for part in self))


def moments(pixels: Tensor) -> Moments:
    step = _images_per_pass(pixels)
    mean = torch.cat([_blur(part) for part in pixels.split(step)])
    return _moments(pixels, mean, torch.cat([_blur(part.square()) for part in pixels.split(step)]))


def exact(first: Moments, second: Moments, pairs: Tensor) -> Tensor:
    """The SSIM of (P, 2) pairs of indices. Only the cross term is filtered for a pair."""
    scores = []
    for some in pairs.split(_images_per_pass(first.pixels)):
        a, b = first.take(some[:, 0]), second.take(some[:, 1])
        scores.append(_combine(a, b, _blur(b.pixels.mul_(a.pixels))).mean((1, 2, 3)))
    return torch.cat(scores)


def sampled_moments(pixels: Tensor) -> Moments:
    """Moments at a sparse grid of windows, as (windows, images). `pixels` holds their contents."""
    rows, columns = (math.ceil((side - WINDOW + 1) / GRID) for side in pixels.shape[2:])
    grid = pixels.unfold(2, WINDOW, rows).unfold(3, WINDOW, columns).movedim(0, 3)
    # Colour channels are much alike, so they take the grid's rows in turn.
    turns = [plane[channel :: len(grid)] for channel, plane in enumerate(grid)]
    weights = _weights(pixels.device)
    roots = weights.outer(weights).flatten().sqrt()  # so that a dot product is the cross term
    windows = torch.cat(turns).flatten(3).flatten(0, 1).mul_(roots)
    squares = torch.linalg.vector_norm(windows, dim=2).square()
    return _moments(windows, windows @ roots, squares)


def estimate(first: Moments, second: Moments) -> Tensor:
    """The SSIM of every pair, from their `sampled_moments`."""
    total = first.mean.new_zeros(first.mean.shape[1], second.mean.shape[1])
    step = _images_per_pass(total.expand(len(first.mean), -1, -1))
    for start in range(0, len(first.mean), step):
        a = Moments(*(part[start : start + step, :, None] for part in first))
        b = Moments(*(part[start : start + step, None] for part in second))
        total += _combine(a, b, a.pixels[:, :, 0] @ b.pixels[:, 0].mT).sum(0)
    return total / len(first.mean)


def _moments(pixels: Tensor, mean: Tensor, mean_square: Tensor) -> Moments:
    power = mean.square()
    return Moments(pixels, mean, power + C1 / 2, mean_square.sub_(power).add_(C2 / 2))


def _combine(a: Moments, b: Moments, cross: Tensor) -> Tensor:
    means = a.mean * b.mean
    above = cross.sub_(means).add_(C2 / 2).mul_(means.add_(C1 / 2)).mul_(4)
    return above.div_((a.power + b.power).mul_(a.variance + b.variance))


def _weights(device: torch.device) -> Tensor:
    offsets = torch.arange(WINDOW, device=device) - WINDOW // 2
    return (-offsets.square() / (2 * SIGMA**2)).softmax(0)


def _blur(pixels: Tensor) -> Tensor:
    """Filter without padding. Images go in as channels, which depthwise kernels vectorise over."""
    planes = pixels.flatten(0, 1)[None]
    count = planes.shape[1]
    weights = _weights(pixels.device).expand(count, 1, 1, WINDOW)
    blurred = conv2d(conv2d(planes, weights, groups=count), weights.mT, groups=count)
    return blurred.view(*pixels.shape[:2], *blurred.shape[2:])


def _images_per_pass(pixels: Tensor) -> int:
    return max(1, VALUES_PER_PASS // pixels[0].numel()) if pixels.is_cpu else len(pixels)
