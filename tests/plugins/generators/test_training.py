import pytest
import torch

from defaug import Context, Runtime
from defaug_plugins import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.generators.gan.augment import augment, sharpen
from defaug_plugins.generators.gan.losses import critic_loss, gradient_penalty, r1_penalty
from defaug_plugins.generators.gan.trainer import Trainer
from support import DEVICES, images_from


def bars():
    """Class 0 has an upright bar and class 1 a level one, each in one of four places."""
    pixels = torch.full((8, 1, 16, 16), 0.2)
    for place in range(4):
        pixels[place, :, :, 4 * place : 4 * place + 4] = 0.8
        pixels[4 + place, :, 4 * place : 4 * place + 4] = 0.8
    return images_from(pixels, [0] * 4 + [1] * 4)


def fitted(gan, images, device="cpu"):
    context = Context(Runtime.choose(device))
    torch.manual_seed(0)
    model = gan.build(images.spec, len(images.classes)).to(context.device)
    model.fit(images, context)
    return model, context


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", [DCGAN, WGANGP, ResBHAMDCGAN])
def test_the_defaults_learn_every_mode_of_every_class(kind, device):
    images = bars()
    model, context = fitted(kind(steps=250, width=32), images, device)
    labels = torch.tensor([0, 1]).repeat(40)
    samples = model.sample(labels.to(device), context).pixels.cpu()
    nearest = torch.cdist(samples.flatten(1), images.batch().pixels.flatten(1)).argmin(1)
    assert (images.labels[nearest] == labels).float().mean() > 0.9
    assert len(nearest.unique()) == 8


def test_adversarial_training_alone_moves_samples_to_the_photos():
    images = images_from(0.8 + 0.05 * torch.rand(4, 1, 16, 16), [0] * 4)
    model, context = fitted(DCGAN(preset="paper", steps=300, width=16, learning_rate=2e-3), images)
    assert model.sample(torch.zeros(16, dtype=torch.long), context).pixels.mean() > 0.7


@pytest.mark.parametrize(("length", "updates"), [({"steps": 2}, 10), ({"epochs": 10}, 20)])
def test_steps_count_generator_updates_and_epochs_count_the_critics_batches(
    monkeypatch, length, updates
):
    calls, update = [], Trainer.update_critic
    monkeypatch.setattr(Trainer, "update_critic", lambda *a: calls.append(1) or update(*a))
    fitted(WGANGP(preset="paper", width=8, batch_size=4, **length), bars())
    assert len(calls) == updates


def test_the_penalties_of_a_linear_critic():
    def critic(images):
        return 1.5 * images.sum((1, 2, 3))

    real, fake = torch.rand(2, 5, 1, 2, 2)
    assert gradient_penalty(critic, real, fake).item() == pytest.approx((3 - 1) ** 2)
    assert r1_penalty(critic, real).item() == pytest.approx(9 / 2)
    assert critic_loss("wasserstein", torch.tensor([3.0]), torch.tensor([1.0])) == -2


@pytest.mark.parametrize("kind", ["light", "shift", "cutout"])
def test_augmentation_changes_images_and_passes_gradients(kind):
    images = torch.rand(8, 3, 16, 24, requires_grad=True)
    changed = augment(images, [kind])
    changed.sum().backward()
    assert not torch.equal(changed, images)
    assert images.grad.count_nonzero() > 0.5 * images.numel()


def test_sharpening_leaves_flat_areas_alone_and_amplifies_grain():
    flat, grain = torch.full((1, 1, 8, 8), 0.3), 0.01 * torch.randn(1, 1, 8, 8)
    assert torch.allclose(sharpen(flat, 8), flat)
    assert sharpen(grain, 8).std() > 4 * grain.std()
