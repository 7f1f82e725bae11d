import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, interpolate
from torch.nn.utils.parametrize import is_parametrized

from defaug import ImageSpec
from defaug_plugins import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.generators.gan.attention import HybridAttention, eca_kernel_size
from defaug_plugins.generators.gan.layers import ResizeConv
from defaug_plugins.generators.gan.resb_ham_networks import ResidualBlock


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def outputs(network, maps):
    """Each layer's kind, and its output's side and channels."""
    rows = []
    with torch.no_grad():
        for layer in network.layers:
            maps = layer(maps)
            kind = {ResidualBlock: "ResB", HybridAttention: "HAM"}.get(type(layer), "conv")
            rows.append((kind, maps.shape[-1], maps.shape[1]))
    return rows


@pytest.fixture(scope="module")
def rawhide():
    return ResBHAMDCGAN(preset="paper").networks(ImageSpec(512, 512, 1), 1)


def test_the_generator_is_the_rawhide_papers_table_1(rawhide):
    assert outputs(rawhide[0], torch.randn(2, 100, 1, 1)) == [
        ("conv", 4, 512), ("ResB", 8, 256), ("ResB", 16, 128), ("ResB", 32, 64), ("ResB", 64, 32),
        ("ResB", 128, 16), ("HAM", 128, 16), ("ResB", 256, 8), ("HAM", 256, 8), ("conv", 512, 1),
    ]  # fmt: skip
    assert parameters(rawhide[0]) == 7_200_858


def test_the_critic_is_the_rawhide_papers_table_2(rawhide):
    assert outputs(rawhide[1], torch.randn(2, 1, 512, 512)) == [
        ("conv", 256, 8), ("ResB", 128, 16), ("ResB", 64, 32), ("ResB", 32, 64), ("ResB", 16, 128),
        ("ResB", 8, 256), ("HAM", 8, 256), ("ResB", 4, 512), ("HAM", 4, 512), ("conv", 1, 1),
    ]  # fmt: skip
    assert parameters(rawhide[1]) == 8_750_586


def test_the_norms_and_the_initialisation_are_the_papers(rawhide):
    for network, norm in zip(rawhide, (nn.BatchNorm2d, nn.InstanceNorm2d), strict=True):
        assert sum(map(is_parametrized, network.modules())) == 13
        assert sum(isinstance(module, norm) for module in network.modules()) == 19
        weights = torch.cat([p.flatten() for p in network.parameters() if p.dim() > 1])
        assert weights.abs().max() <= 0.04
        assert 0.017 < weights.std() < 0.02
    assert [eca_kernel_size(channels) for channels in (8, 16, 256, 512)] == [3, 3, 5, 5]


def test_the_ablation_switches_remove_their_parts():
    def kinds(**switches):
        networks = ResBHAMDCGAN(width=16, **switches).networks(ImageSpec(64, 64), 1)
        return {type(m) for n in networks for m in n.modules()} & {ResidualBlock, HybridAttention}

    assert kinds(attention=False) == {ResidualBlock}
    assert kinds(residual=False) == {HybridAttention}


def test_the_gear_networks_have_the_papers_sizes():
    with torch.device("meta"):
        networks = DCGAN(preset="gear-paper").networks(ImageSpec(224, 224, 3), 1)
    assert list(map(parameters, networks)) == [81_311_296, 122_977]


def test_resize_conv_equals_resizing_and_then_convolving():
    layer, maps = ResizeConv(3, 5, bias=True), torch.randn(2, 3, 4, 7)
    expected = conv2d(interpolate(maps, scale_factor=2), layer.weight, layer.bias, padding=1)
    assert torch.allclose(layer(maps), expected, atol=1e-5)


GANS = [
    kind(preset=preset, width=8)
    for kind in (DCGAN, WGANGP, ResBHAMDCGAN)
    for preset in ("default", "paper")
]


@pytest.mark.parametrize(
    "gan",
    [*GANS, DCGAN(architecture="gear", width=8, latent=2)],
    ids=lambda g: f"{g.name}-{g.preset}",
)
@pytest.mark.parametrize(
    "shape", [(32, 32, 1), (200, 200, 3), (224, 224, 1), (33, 301, 3), (1024, 1024, 1)]
)
def test_every_size_works_in_grey_and_colour(gan, shape):
    spec, labels = ImageSpec(*shape), torch.tensor([0, 2])
    generator, critic = gan.networks(spec, 3)
    with torch.no_grad():
        images = generator(torch.randn(2, gan.latent), labels)
        assert images.shape == (2, *spec.shape)
        assert critic(images, labels).shape == (2,)
