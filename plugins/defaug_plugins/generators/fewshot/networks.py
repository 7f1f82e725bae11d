"""The painter, and a critic on frozen pretrained features."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, leaky_relu, one_hot, pad

from defaug import ImageSpec
from defaug_plugins.classifiers.layers import Standardise
from defaug_plugins.classifiers.timm_weights import create_backbone, stages_of
from defaug_plugins.generators.fewshot.options import FewshotGAN
from defaug_plugins.generators.gan.augment import sharpen
from defaug_plugins.generators.gan.layers import AddNoise, ResizeConv, spectral

FLOOR = 0.01
STRIDES = (2, 4, 8)


def sketch(images: Tensor, cell: int) -> tuple[Tensor, Tensor]:
    """Each cell's mean (N, C, h, w), and its roughness (N, 3, h, w): overall, down and across."""
    means = avg_pool2d(images, cell, ceil_mode=True)
    grey = images.mean(1, keepdim=True)
    detail = grey - _enlarged(means.mean(1, keepdim=True), cell, grey)
    down, across = (grey.diff(dim=axis, append=grey.narrow(axis, -1, 1)) for axis in (2, 3))
    energy = avg_pool2d(torch.cat([detail, down, across], 1).square(), cell, ceil_mode=True)
    return means, (energy + FLOOR**2).sqrt()


def _enlarged(cells: Tensor, cell: int, like: Tensor) -> Tensor:
    """Bilinear, as two matrix products, whose backward pass is deterministic on CUDA."""

    def weights(axis: int) -> Tensor:
        identity = torch.eye(cells.shape[axis], device=cells.device)[None]
        return interpolate(identity, scale_factor=cell, mode="linear")[0, :, : like.shape[axis]]

    with torch.autocast(cells.device.type, enabled=False):
        return weights(2).T @ cells.float() @ weights(3)


class Painter(nn.Module):
    """Photos with their masks (N, C + 1, H, W) to new images. It sees only their sketches."""

    def __init__(self, options: FewshotGAN, spec: ImageSpec, classes: int) -> None:
        super().__init__()
        self.cell, self.classes = options.cell(spec), classes
        levels = int(math.log2(self.cell))
        widths = [max(8, 8 * round(options.width * 0.62**level / 8)) for level in range(levels + 1)]
        self.entry = nn.Conv2d(2 * spec.channels + 3 + classes, widths[0], 3)
        self.doublings = nn.ModuleList(ResizeConv(a, b) for a, b in pairwise(widths))
        self.levels = nn.ModuleList(_Level(width, classes) for width in widths)
        self.exit = nn.Conv2d(widths[-1], spec.channels, 3, padding=1)

    def forward(self, photos: Tensor, labels: Tensor) -> Tensor:
        height, width = photos.shape[2:]
        whole = pad(photos, (0, -width % self.cell, 0, -height % self.cell), "replicate")
        images, masks = whole[:, :-1], whole[:, -1:]
        means, roughness = sketch(images, self.cell)
        relief = sharpen(means, 1) - means
        code = one_hot(labels, self.classes).float()[:, :, None, None]
        cues = [means, 2 * relief / roughness[:, :1], (roughness / 0.05).log()]
        cues.append(code.expand(-1, -1, *means.shape[2:]))
        maps = self.entry(pad(torch.cat(cues, 1), (1, 1, 1, 1), "replicate"))
        for doubling, level in zip([nn.Identity(), *self.doublings], self.levels, strict=True):
            maps = level(doubling(maps), masks, code)
        # In units of the local roughness, so that faint and strong textures are learnt alike.
        ground = _enlarged(torch.cat([roughness[:, :1], means], 1), self.cell, images)
        painted: Tensor = ground[:, 1:] + ground[:, :1] * self.exit(maps).float()
        return painted[:, :, :height, :width]


class _Level(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.noise = AddNoise(width)
        self.style = nn.Conv2d(classes, 3 * width, 1, bias=False)
        self.mix = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, maps: Tensor, masks: Tensor, code: Tensor) -> Tensor:
        gain, offset, defect = self.style(code).chunk(3, dim=1)
        cover = avg_pool2d(masks, masks.shape[2] // maps.shape[2]).to(maps.dtype)
        maps = leaky_relu(self.noise(maps) * (1 + gain) + (offset + defect * cover), 0.2)
        mixed: Tensor = maps + leaky_relu(self.mix(maps), 0.2)
        return mixed


class FeatureCritic(nn.Module):
    """(N, C, H, W) images to (N, K) scores: on the fine detail, and on three depths of a CNN."""

    def __init__(self, options: FewshotGAN, spec: ImageSpec, classes: int) -> None:
        super().__init__()
        self.features = create_backbone(options.model, options.weights or True)
        self.stages, widths = stages_of(self.features, STRIDES, f"model: '{options.model}'")
        self.features.prune_intermediate_layers(self.stages)
        self.features.requires_grad_(False).eval()
        config = self.features.pretrained_cfg
        self.standardise = Standardise(config["mean"], config["std"])
        halvings = [3, 2, 1, 0]
        self.heads = nn.ModuleList(
            _Head(width, count, classes, options.slope)
            for width, count in zip([spec.channels, *widths], halvings, strict=True)
        )

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        maps = self.features.forward_intermediates(
            self.standardise((images + 1) / 2),
            self.stages,
            stop_early=True,
            intermediates_only=True,
        )
        views = zip(self.heads, [sharpen(images, 8), *maps], strict=True)
        return torch.cat([head(view, labels).flatten(1) for head, view in views], 1)


class _Head(nn.Module):
    """A score for each 8 px patch: one part for all classes, and one for the image's own."""

    def __init__(self, inputs: int, halvings: int, classes: int, slope: float) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for stride in [*[2] * halvings, 1]:
            outputs = min(64, max(24, 2 * inputs))
            layers += [spectral(nn.Conv2d(inputs, outputs, 3, stride, 1)), nn.LeakyReLU(slope)]
            inputs = outputs
        self.layers = nn.Sequential(*layers, nn.Conv2d(inputs, 1 + classes, 1))

    def forward(self, maps: Tensor, labels: Tensor) -> Tensor:
        scores: Tensor = self.layers(maps).float()
        own = one_hot(labels, scores.shape[1] - 1)[:, :, None, None]
        return scores[:, 0] + (scores[:, 1:] * own).sum(1)
