"""The rawhide paper's generator (Table 1) and discriminator (Table 2).

At 512 px each entry of `layers` is one row of its table. Other sizes have one block more or
fewer for each doubling.
"""

from itertools import pairwise

from torch import Tensor, nn

from defaug import ImageSpec
from defaug_plugins.generators.gan.attention import HybridAttention, eca_kernel_size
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
from defaug_plugins.generators.resb_ham import ResBHAMDCGAN


class ResidualBlock(nn.Module):
    """Figures 3 and 4: activation(backbone(x) + skip(x))."""

    def __init__(self, backbone: nn.Module, skip: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.backbone, self.skip, self.activation = backbone, skip, activation

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.activation(self.backbone(maps) + self.skip(maps))
        return result


def build(options: ResBHAMDCGAN, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
    pyramid = Pyramid(spec, options.width)
    return _generator(options, pyramid, classes), _critic(options, pyramid, classes)


def _generator(options: ResBHAMDCGAN, pyramid: Pyramid, classes: int) -> nn.Module:
    def block(inputs: int, outputs: int) -> nn.Module:
        def resample() -> list[nn.Module]:
            return [spectral(doubling(options, inputs, outputs)), nn.BatchNorm2d(outputs)]

        first = [*resample(), *noise_layer(options, outputs), nn.ReLU()]
        if not options.residual:
            return nn.Sequential(*first)
        backbone = nn.Sequential(*first, _refine(outputs, bias=False), nn.BatchNorm2d(outputs))
        return ResidualBlock(backbone, nn.Sequential(*resample()), nn.ReLU())

    channels = pyramid.channels
    latent = input_channels(options, classes)
    seed = initialised(nn.ConvTranspose2d(latent, channels[0], pyramid.seed_size, bias=False))
    layers: list[nn.Module] = [
        nn.Sequential(spectral(seed), nn.BatchNorm2d(channels[0]), nn.ReLU())
    ]
    for level, (inputs, outputs) in enumerate(pairwise(channels), 1):
        layers += [block(inputs, outputs), *_attention(options, outputs, len(channels) - level)]
    layers.append(doubling(options, channels[-1], pyramid.spec.channels))
    return GeneratorNetwork(layers, pyramid.spec, classes)


def _critic(options: ResBHAMDCGAN, pyramid: Pyramid, classes: int) -> nn.Module:
    def norm(width: int, present: bool) -> list[nn.Module]:
        return [nn.InstanceNorm2d(width, affine=True)] if present else []

    def resample(inputs: int, outputs: int, normed: bool) -> list[nn.Module]:
        layer = halving(inputs, outputs, bias=not normed)
        return [spectral(layer) if options.critic_spectral_norm else layer, *norm(outputs, normed)]

    def block(inputs: int, outputs: int) -> nn.Module:
        normed = options.instance_norm != "none"
        first = [*resample(inputs, outputs, normed), activation]
        if not options.residual:
            return nn.Sequential(*first)
        backbone = nn.Sequential(*first, _refine(outputs, bias=not normed), *norm(outputs, normed))
        return ResidualBlock(
            backbone, nn.Sequential(*resample(inputs, outputs, normed)), activation
        )

    activation = nn.LeakyReLU(options.slope)
    channels = pyramid.channels[::-1]
    entry = resample(pyramid.spec.channels, channels[0], options.instance_norm == "all")
    layers: list[nn.Module] = [nn.Sequential(*entry, activation)]
    for level, (inputs, outputs) in enumerate(pairwise(channels), 1):
        layers += [block(inputs, outputs), *_attention(options, outputs, len(channels) - level)]
    score = initialised(nn.Conv2d(channels[-1], classes, pyramid.final_size, bias=False))
    layers.append(nn.Sequential(score, activation) if options.leaky_output else score)
    return CriticNetwork(layers)


def _refine(channels: int, bias: bool) -> nn.Module:
    return initialised(nn.Conv2d(channels, channels, 3, padding=1, bias=bias))


def _attention(options: ResBHAMDCGAN, channels: int, blocks_from_end: int) -> list[nn.Module]:
    """Attention follows each of a network's last two blocks."""
    if not options.attention or blocks_from_end > 2:
        return []
    kernel = options.eca_kernel
    return [HybridAttention(eca_kernel_size(channels) if kernel == "formula" else kernel)]
