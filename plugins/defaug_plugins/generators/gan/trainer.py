"""One GAN's two updates."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from defaug import Runtime
from defaug_plugins.generators.gan import losses
from defaug_plugins.generators.gan.augment import augment, sharpen
from defaug_plugins.generators.gan.kernels import QuickKernels
from defaug_plugins.generators.gan.options import GAN


@dataclass(frozen=True)
class Example:
    """The generator's input, and images in [−1, 1] that go with its first rows, or all."""

    noise: Tensor
    labels: Tensor
    real: Tensor


class Trainer:
    """With a `key`, the updates are compiled, and trainers with equal keys share the code."""

    def __init__(
        self,
        options: GAN,
        generator: nn.Module,
        critic: nn.Module,
        runtime: Runtime,
        key: Hashable = None,
    ) -> None:
        self.options, self.runtime = options, runtime
        self.generator, self.critic = generator, critic
        networks = nn.ModuleList([generator, critic])
        runtime.arrange(networks)
        self.generator_optimizer, self.critic_optimizer = (
            torch.optim.Adam(_learnt(network), betas=options.betas, fused=True)
            for network in networks
        )
        self.scale_rates(1)
        self._critic_mixes_images = any(
            isinstance(layer, nn.BatchNorm2d) and layer.training for layer in critic.modules()
        )
        self._is_compiled = bool(key) and runtime.compiles
        updates = {
            "generator": partial(_gradients, generator, self.generator_loss),
            "critic": partial(_gradients, critic, partial(self.critic_loss, penalise=False)),
            "penalised": partial(_gradients, critic, partial(self.critic_loss, penalise=True)),
        }
        self._updates = {
            name: runtime.compiled(update, networks, (key, name)) if key else update
            for name, update in updates.items()
        }

    def scale_rates(self, scale: float) -> None:
        self.generator_optimizer.param_groups[0]["lr"] = self.options.learning_rate * scale
        self.critic_optimizer.param_groups[0]["lr"] = self.options.critic_learning_rate * scale

    def update_critic(self, example: Example, penalise: bool = True) -> Tensor:
        has_penalty = penalise and (self.options.r1 or self._wasserstein_penalty)
        return self._update(
            self.critic_optimizer, "penalised" if has_penalty else "critic", example
        )

    def update_generator(self, example: Example) -> Tensor:
        return self._update(self.generator_optimizer, "generator", example)

    def critic_loss(self, noise: Tensor, labels: Tensor, real: Tensor, *, penalise: bool) -> Tensor:
        options = self.options
        with torch.no_grad():
            fake = self._run(self.generator, noise, labels)
        both = self._present(torch.cat([real, fake]))
        real, fake = both.chunk(2)
        judge = partial(self._run, self.critic, labels=labels)
        if self._critic_mixes_images:
            scores = [judge(real), judge(fake)]
        else:
            scores = list(self._run(self.critic, both, labels.repeat(2)).chunk(2))
        loss = losses.critic_loss(options.loss, *scores)
        judge = partial(judge, twice=True)
        if penalise and (weight := self._wasserstein_penalty):
            loss = loss + weight * options.penalty_every * losses.gradient_penalty(
                judge, real, fake
            )
        if penalise and options.r1:
            loss = loss + options.r1 * options.penalty_every * losses.r1_penalty(judge, real)
        return loss

    def generator_loss(self, noise: Tensor, labels: Tensor, anchored: Tensor) -> Tensor:
        fake = self._run(self.generator, noise, labels)
        scores = self._run(self.critic, self._present(fake), labels)
        loss = losses.generator_loss(self.options.loss, scores)
        if self.options.anchor:
            loss = loss + self.options.anchor * self.mismatch(fake[: len(anchored)], anchored)
        return loss

    def mismatch(self, fake: Tensor, real: Tensor) -> Tensor:
        """How far images are from the photos that they should redraw."""
        return (fake - real).abs().mean()

    @property
    def _wasserstein_penalty(self) -> float:
        return self.options.penalty if self.options.loss == "wasserstein" else 0

    def _present(self, images: Tensor) -> Tensor:
        return augment(sharpen(images, self.options.sharpen), self.options.augment)

    def _run(
        self, network: nn.Module, inputs: Tensor, labels: Tensor, twice: bool = False
    ) -> Tensor:
        with self.runtime.autocast(), QuickKernels(twice, self._is_compiled):
            outputs: Tensor = network(inputs, labels)
        return outputs.float()

    def _update(self, optimizer: torch.optim.Optimizer, name: str, example: Example) -> Tensor:
        loss, *gradients = self._updates[name](example.noise, example.labels, example.real)
        self.runtime.average(gradients)
        for weight, gradient in zip(optimizer.param_groups[0]["params"], gradients, strict=True):
            # The fused optimiser walks raw memory, so the two must be laid out alike.
            is_alike = gradient.stride() == weight.stride()
            weight.grad = gradient if is_alike else torch.empty_like(weight).copy_(gradient)
        optimizer.step()
        return loss


def _learnt(network: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def _gradients(network: nn.Module, loss_of: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    """The loss, then its gradients. Naming one network's weights skips the other's."""
    with parametrize.cached():  # each spectral norm once, however many passes use it
        loss = loss_of(*inputs)
    return [loss.detach(), *torch.autograd.grad(loss, _learnt(network), materialize_grads=True)]
