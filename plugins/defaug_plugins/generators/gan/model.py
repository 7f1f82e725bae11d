"""The one training loop of all GANs."""

import copy
import math

import torch
from torch import Tensor, nn

from defaug import Batch, Context, GeneratorModel, Images, ImageSpec
from defaug_plugins.generators.gan.options import GAN
from defaug_plugins.generators.gan.prior import Anchors, Prior
from defaug_plugins.generators.gan.trainer import Trainer

PICTURES = 5
DECAY_SHARE = 0.4
SETTLING_BATCHES = 16


class GANModel(GeneratorModel):
    """Holds the generator to sample from. The critic lives only as long as the fit."""

    def __init__(self, options: GAN, spec: ImageSpec, classes: int) -> None:
        super().__init__()
        self.options, self.spec, self.classes = options, spec, classes
        self.generator = options.networks(spec, classes)[0]
        self.prior = Prior(options, classes)

    def fit(self, images: Images, context: Context) -> None:
        options = self.options
        steps = options.steps
        if options.epochs:
            batches = options.epochs * math.ceil(len(images) / options.batch_size)
            steps = math.ceil(batches / options.critic_steps)
        learner = copy.deepcopy(self.generator) if options.average else self.generator
        critic = options.networks(self.spec, self.classes)[1]
        trainer = Trainer(options, learner, critic, self.prior, context.runtime)
        context.runtime.arrange(self.generator)
        feed = images.feed(context.device)
        conditions = self._conditions(images.labels)
        anchors = Anchors(self.prior, images, conditions) if options.anchor else None
        present = conditions.unique().to(context.device)
        pictured = {math.ceil(steps * (i + 1) / PICTURES) for i in range(PICTURES)}
        state: dict[str, nn.Module | torch.optim.Optimizer] = {
            "generator": self.generator,
            "critic": critic,
            "generator optimizer": trainer.generator_optimizer,
            "critic optimizer": trainer.critic_optimizer,
        }
        if options.average:
            state["learner"] = learner

        for step in context.steps(steps, state):
            if options.decay:
                trainer.scale_rates(min(1, (1 - step / steps) / DECAY_SHARE))
            for _ in range(options.critic_steps):
                real = feed.draw(options.batch_size, balanced=True)
                labels = self._conditions(real.labels)
                penalise = step % options.penalty_every == 0
                context.log(critic=trainer.update_critic(2 * real.pixels - 1, labels, penalise))
            context.log(generator=trainer.update_generator(labels, anchors))
            if options.average:
                _follow(self.generator, learner, step)
            if step + 1 in pictured:
                self._picture(present, context)
        self._settle(self.generator, present)

    @torch.no_grad()
    def sample(self, labels: Tensor, context: Context) -> Batch:
        return Batch(self._draw(self.generator.eval(), self._conditions(labels)), labels)

    def _conditions(self, labels: Tensor) -> Tensor:
        return labels if self.classes > 1 else torch.zeros_like(labels)

    def _draw(self, generator: nn.Module, conditions: Tensor) -> Tensor:
        images: Tensor = generator(self.prior(conditions), conditions)
        return (images + 1) / 2

    @torch.no_grad()
    def _settle(
        self, generator: nn.Module, present: Tensor, batches: int = SETTLING_BATCHES
    ) -> None:
        """Measure batch-norm statistics afresh: running ones lag behind the weights."""
        for module in generator.train().modules():
            if isinstance(module, nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        size = self.options.batch_size
        for batch in range(batches):
            turns = torch.arange(batch * size, (batch + 1) * size, device=present.device)
            self._draw(generator, present[turns % len(present)])

    @torch.no_grad()
    def _picture(self, present: Tensor, context: Context) -> None:
        """The same noise at every stage of the fit."""
        with context.runtime.seeded(context.seed):
            generator = copy.deepcopy(self.generator)
            self._settle(generator, present, batches=2)
            conditions = present[torch.arange(8, device=present.device) % len(present)]
            context.picture(self._draw(generator.eval(), conditions))


@torch.no_grad()
def _follow(average: nn.Module, learner: nn.Module, step: int) -> None:
    """Average over roughly the last twentieth of the steps so far, so that a short fit works."""
    share = min(1.0, 20 / (step + 1))
    torch._foreach_lerp_(list(average.parameters()), list(learner.parameters()), share)
    if buffers := list(average.buffers()):
        torch._foreach_copy_(buffers, list(learner.buffers()))
