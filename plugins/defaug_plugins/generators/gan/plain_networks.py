"""DCGAN's networks, extended to any size with one layer for each doubling."""

from itertools import pairwise

from torch import nn

from defaug import ImageSpec
from defaug_plugins.generators.gan.layers import (
    CriticNetwork,
    GeneratorNetwork,
    Pyramid,
    doubling,
    halving,
    initialised,
    input_channels,
    noise_layer,
    spectral,
)
from defaug_plugins.generators.gan.options import GAN


def build(options: GAN, spec: ImageSpec, classes: int, norm: str) -> tuple[nn.Module, nn.Module]:
    pyramid = Pyramid(spec, options.width)
    return _generator(options, pyramid, classes), _critic(options, pyramid, classes, norm)


def _generator(options: GAN, pyramid: Pyramid, classes: int) -> nn.Module:
    channels = pyramid.channels
    latent = input_channels(options, classes)
    convolutions = [
        initialised(nn.ConvTranspose2d(latent, channels[0], pyramid.seed_size, bias=False)),
        *(doubling(options, inputs, outputs) for inputs, outputs in pairwise(channels)),
    ]
    layers: list[nn.Module] = [
        nn.Sequential(convolution, nn.BatchNorm2d(width), *noise_layer(options, width), nn.ReLU())
        for convolution, width in zip(convolutions, channels, strict=True)
    ]
    layers.append(doubling(options, channels[-1], pyramid.spec.channels, bias=True))
    return GeneratorNetwork(layers, pyramid.spec, classes)


def _critic(options: GAN, pyramid: Pyramid, classes: int, norm: str) -> nn.Module:
    channels = [pyramid.spec.channels, *reversed(pyramid.channels)]
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(channels):
        has_norm = bool(layers) and norm in ("batch", "instance")
        convolution = halving(inputs, outputs, bias=not has_norm)
        level = [spectral(convolution) if norm == "spectral" else convolution]
        if has_norm:
            kind = nn.BatchNorm2d if norm == "batch" else nn.InstanceNorm2d
            level.append(kind(outputs, affine=True, track_running_stats=False))
        layers.append(nn.Sequential(*level, nn.LeakyReLU(options.slope)))
    layers.append(initialised(nn.Conv2d(channels[-1], classes, pyramid.final_size)))
    return CriticNetwork(layers)
