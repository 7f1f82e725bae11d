"""The fast path's losses and gradients, against eager fp32 with torch's own operations."""

import copy
from contextlib import nullcontext

import pytest
import torch

from defaug import ImageSpec, Runtime
from defaug_plugins import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.generators.gan.trainer import Example, Trainer
from support import DEVICES

SPEC = ImageSpec(16, 22, 3)


def gradients(gan, networks, runtime, key=None):
    """Of both networks, with the critic's weights held still."""
    generator, critic = copy.deepcopy(networks)
    trainer = Trainer(gan, generator, critic, runtime, key)
    trainer.scale_rates(0)
    with runtime.seeded(0):
        drawn = torch.randn(8, gan.latent), torch.arange(8) % 2, 2 * torch.rand(8, *SPEC.shape) - 1
        example = Example(*(tensor.to(runtime.device) for tensor in drawn))
        losses = trainer.update_critic(example), trainer.update_generator(example)
    flat = [torch.cat([w.grad.flatten() for w in net.parameters()]) for net in (critic, generator)]
    return torch.stack(losses), flat, list(generator.buffers())


def check(gan, runtime, monkeypatch, tolerance, key=None):
    torch.manual_seed(0)
    networks = gan.networks(SPEC, 2)
    losses, flat, buffers = gradients(gan, networks, runtime, key)
    monkeypatch.setattr(
        "defaug_plugins.generators.gan.trainer.QuickKernels", lambda *_: nullcontext()
    )
    true_losses, true_flat, true_buffers = gradients(gan, networks, Runtime(runtime.device))
    torch.testing.assert_close(losses, true_losses, rtol=tolerance, atol=tolerance / 10)
    torch.testing.assert_close(buffers, true_buffers, rtol=tolerance, atol=tolerance)
    for mine, true in zip(flat, true_flat, strict=True):
        assert (mine - true).norm() <= tolerance * true.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-3), ("bf16", 0.25)])
@pytest.mark.parametrize("preset", ["paper", "default"])
@pytest.mark.parametrize("kind", [DCGAN, WGANGP, ResBHAMDCGAN])
def test_the_quick_kernels_agree(kind, preset, precision, tolerance, device, monkeypatch):
    check(kind(preset=preset, width=16), Runtime.choose(device, precision), monkeypatch, tolerance)


@pytest.mark.parametrize("device", DEVICES)
def test_the_compiled_step_agrees_and_is_compiled_once(device, monkeypatch, capsys):
    if not (runtime := Runtime.choose(device, "fp32")).compiles:
        pytest.skip("needs a compiler")
    gan = ResBHAMDCGAN(preset="paper", width=16)
    gradients(gan, gan.networks(SPEC, 2), runtime, "test")
    check(gan, runtime, monkeypatch, 2e-3, "test")
    said = capsys.readouterr().err
    assert (said.count("Compiling"), "could not" in said) == (2, False)


def test_a_compiler_that_fails_leaves_the_eager_step(monkeypatch, capsys):
    monkeypatch.setattr("torch._inductor.compile", lambda *_: 1 / 0)
    runtime = Runtime(torch.device("cpu"), compiles=True)
    check(DCGAN(width=16), runtime, monkeypatch, 2e-3, "broken")
    assert "could not be compiled" in capsys.readouterr().err


def test_only_a_long_fit_is_compiled():
    paper, spec = ResBHAMDCGAN(preset="paper"), ImageSpec(512, 512)
    assert paper.repays_compiling(spec, 500)
    assert not paper.repays_compiling(spec, 2)
    assert not paper.replace(minutes=1).repays_compiling(spec, 500)
