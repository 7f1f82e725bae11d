"""One GAN's two updates."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from defaug import Runtime
from defaug_plugins.generators.gan import losses
from defaug_plugins.generators.gan.augment import augment, sharpen
from defaug_plugins.generators.gan.options import GAN
from defaug_plugins.generators.gan.prior import Anchors, Prior


class Trainer:
    def __init__(
        self, options: GAN, generator: nn.Module, critic: nn.Module, prior: Prior, runtime: Runtime
    ) -> None:
        self.options, self.prior, self.runtime = options, prior, runtime
        self.generator, self.critic = generator, critic
        runtime.arrange(generator)
        runtime.arrange(critic)
        self.generator_optimizer, self.critic_optimizer = (
            torch.optim.Adam(network.parameters(), betas=options.betas, fused=True)
            for network in (generator, critic)
        )
        self.scale_rates(1)
        self._critic_mixes_images = any(isinstance(m, nn.BatchNorm2d) for m in critic.modules())

    def scale_rates(self, scale: float) -> None:
        self.generator_optimizer.param_groups[0]["lr"] = self.options.learning_rate * scale
        self.critic_optimizer.param_groups[0]["lr"] = self.options.critic_learning_rate * scale

    def update_critic(self, real: Tensor, labels: Tensor, penalise: bool = True) -> Tensor:
        return self._update(self.critic_optimizer, lambda: self.critic_loss(real, labels, penalise))

    def update_generator(self, labels: Tensor, anchors: Anchors | None = None) -> Tensor:
        return self._update(self.generator_optimizer, lambda: self.generator_loss(labels, anchors))

    def critic_loss(self, real: Tensor, labels: Tensor, penalise: bool) -> Tensor:
        options = self.options
        with torch.no_grad():
            fake = self._generate(self.prior(labels), labels)
        both = self._present(torch.cat([real, fake]))
        real, fake = both.chunk(2)

        def judge(images: Tensor) -> Tensor:
            return self._judge(images, labels)

        if self._critic_mixes_images:
            loss = losses.critic_loss(options.loss, judge(real), judge(fake))
        else:
            loss = losses.critic_loss(options.loss, *self._judge(both, labels.repeat(2)).chunk(2))
        if penalise and options.loss == "wasserstein" and options.penalty:
            weight = options.penalty * options.penalty_every
            loss = loss + weight * losses.gradient_penalty(judge, real, fake)
        if penalise and options.r1:
            loss = loss + options.r1 * options.penalty_every * losses.r1_penalty(judge, real)
        return loss

    def generator_loss(self, labels: Tensor, anchors: Anchors | None) -> Tensor:
        noise, half = self.prior(labels), len(labels) // 2
        if anchors:
            noise[:half], photos = anchors.draw(labels[:half])
        fake = self._generate(noise, labels)
        loss = losses.generator_loss(self.options.loss, self._judge(self._present(fake), labels))
        if anchors:
            loss = loss + self.options.anchor * (fake[:half] - (2 * photos.pixels - 1)).abs().mean()
        return loss

    def _present(self, images: Tensor) -> Tensor:
        return augment(sharpen(images, self.options.sharpen), self.options.augment)

    def _generate(self, noise: Tensor, labels: Tensor) -> Tensor:
        with self.runtime.autocast():
            images: Tensor = self.generator(noise, labels)
        return images.float()

    def _judge(self, images: Tensor, labels: Tensor) -> Tensor:
        with self.runtime.autocast():
            scores: Tensor = self.critic(images, labels)
        return scores.float()

    def _update(self, optimizer: torch.optim.Optimizer, compute: Callable[[], Tensor]) -> Tensor:
        with parametrize.cached():  # each spectral norm once, however many passes use it
            loss = compute()
        optimizer.zero_grad()
        # Naming the inputs skips the other network's weight gradients.
        loss.backward(inputs=optimizer.param_groups[0]["params"])
        optimizer.step()
        return loss
