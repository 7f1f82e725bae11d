"""The frame and the layers that the networks share."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, one_hot, pad
from torch.nn.utils.parametrizations import spectral_norm

from defaug import ImageSpec
from defaug_plugins.generators.gan.options import GAN


@dataclass(frozen=True)
class Pyramid:
    """The levels between a coarsest map of 4 to 7 cells on its short side and the image."""

    spec: ImageSpec
    width: int

    @property
    def channels(self) -> list[int]:
        """Coarsest first, halving down to 8. The image lies one doubling past the last."""
        levels = max(1, int(math.log2(min(self.spec.size) / 4)))
        return [max(8, self.width >> level) for level in range(levels)]

    @property
    def seed_size(self) -> tuple[int, int]:
        """The generator's first map. It rounds up, and the surplus is cropped at the end."""
        scale = 1 << len(self.channels)
        return math.ceil(self.spec.height / scale), math.ceil(self.spec.width / scale)

    @property
    def final_size(self) -> tuple[int, int]:
        """The critic's last map."""
        return self.spec.height >> len(self.channels), self.spec.width >> len(self.channels)


class GeneratorNetwork(nn.Module):
    """(N, latent) noise to (N, C, H, W) images. With several classes, the label joins the noise."""

    def __init__(self, layers: list[nn.Module], spec: ImageSpec, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.size = spec.size
        self.classes = classes

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        if self.classes > 1:
            # Quieter, and the noise drowns the label; louder, and each class becomes one image.
            code = one_hot(labels, self.classes) * 0.4 * noise.shape[1] ** 0.5
            noise = torch.cat([noise, code], dim=1)
        images: Tensor = self.layers(noise[:, :, None, None])
        height, width = self.size
        top, left = (images.shape[2] - height) // 2, (images.shape[3] - width) // 2
        return images[:, :, top : top + height, left : left + width].float().tanh()


class CriticNetwork(nn.Module):
    """(N, C, H, W) images to (N,) scores. The layers give one score for each class."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        scores: Tensor = self.layers(images).flatten(1).float()
        return (scores * one_hot(labels, scores.shape[1])).sum(1)


class ResizeConv(nn.Conv2d):
    """Nearest-neighbour doubling, then a 3 × 3 convolution.

    The two equal one transposed convolution whose 4 × 4 kernel sums four shifts of this one,
    at 4/9 of the arithmetic.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        kernel = pad(self.weight.transpose(0, 1).flip(2, 3), (1, 1, 1, 1))
        kernel = kernel[:, :, 1:] + kernel[:, :, :-1]
        kernel = kernel[..., 1:] + kernel[..., :-1]
        return conv_transpose2d(input, kernel, self.bias, stride=2, padding=1)


class AddNoise(nn.Module):
    """One plane of fresh noise, with a learnt strength in each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.strength = nn.Parameter(0.1 * torch.randn(channels, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        noise = torch.randn(len(maps), 1, *maps.shape[2:], device=maps.device)
        return torch.addcmul(maps, noise.to(maps.dtype), self.strength.to(maps.dtype))


def input_channels(options: GAN, classes: int) -> int:
    return options.latent + (classes if classes > 1 else 0)


def doubling(options: GAN, inputs: int, outputs: int, bias: bool = False) -> nn.Module:
    if options.upsample == "resize":
        return initialised(ResizeConv(inputs, outputs, bias))
    return initialised(nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=bias))


def halving(inputs: int, outputs: int, bias: bool = False) -> nn.Module:
    return initialised(nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=bias))


def noise_layer(options: GAN, channels: int) -> list[nn.Module]:
    return [AddNoise(channels)] if options.noise_layers else []


def initialised(layer: nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d | nn.Linear) -> nn.Module:
    """Truncated-normal weights with a standard deviation of 0.02, and zero biases."""
    nn.init.trunc_normal_(layer.weight, std=0.02, a=-0.04, b=0.04)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def spectral(layer: nn.Module) -> nn.Module:
    normalised: nn.Module = spectral_norm(layer)
    return normalised
