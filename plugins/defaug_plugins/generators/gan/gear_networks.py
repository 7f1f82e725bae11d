"""The gear paper's generator (Table 1) and discriminator (Table 2)."""

import math
from itertools import pairwise

from torch import nn

from defaug import ImageSpec
from defaug_plugins.generators.gan.layers import (
    CriticNetwork,
    GeneratorNetwork,
    initialised,
    input_channels,
)
from defaug_plugins.generators.gan.options import GAN


def build(options: GAN, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
    return _generator(options, spec, classes), _discriminator(options, spec, classes)


def _generator(options: GAN, spec: ImageSpec, classes: int) -> nn.Module:
    """At 224 px: 100 → 56 × 56 × 256 → 56 × 56 × 128 → 112 × 112 × 64 → 224 × 224 × 3."""
    width = options.width
    shape = (width, math.ceil(spec.height / 4), math.ceil(spec.width / 4))
    dense = initialised(nn.Linear(input_channels(options, classes), math.prod(shape), bias=False))

    def deconvolution(inputs: int, outputs: int, stride: int) -> nn.Module:
        return initialised(
            nn.ConvTranspose2d(inputs, outputs, 5, stride, 2, stride - 1, bias=False)
        )

    layers: list[nn.Module] = [
        nn.Sequential(
            nn.Flatten(), dense, nn.Unflatten(1, shape), nn.BatchNorm2d(width), nn.ReLU()
        ),
        nn.Sequential(deconvolution(width, width // 2, 1), nn.BatchNorm2d(width // 2), nn.ReLU()),
        nn.Sequential(
            deconvolution(width // 2, width // 4, 2), nn.BatchNorm2d(width // 4), nn.ReLU()
        ),
        deconvolution(width // 4, spec.channels, 2),
    ]
    return GeneratorNetwork(layers, spec, classes)


def _discriminator(options: GAN, spec: ImageSpec, classes: int) -> nn.Module:
    """At 224 px: 112 × 112 × 16 → … → 14 × 14 × 128 → one logit."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([spec.channels, 16, 32, 64, 128]):
        convolution = initialised(nn.Conv2d(inputs, outputs, 3, 2, 1))
        norm = [nn.BatchNorm2d(outputs, track_running_stats=False)] if layers else []
        layers.append(nn.Sequential(convolution, *norm, nn.LeakyReLU(options.slope)))
    cells = math.ceil(spec.height / 16) * math.ceil(spec.width / 16)
    layers.append(nn.Sequential(nn.Flatten(), initialised(nn.Linear(128 * cells, classes))))
    return CriticNetwork(layers)
