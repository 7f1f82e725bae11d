"""The one training loop of all GANs."""

import copy
import math
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor, nn

from defaug import Batch, Context, GeneratorModel, Images, ImageSpec
from defaug_plugins.generators.gan.options import GAN
from defaug_plugins.generators.gan.trainer import Example, Trainer

PICTURES = 5
DECAY_SHARE = 0.4
SETTLING_BATCHES = 16


class Examples(ABC):
    """What one fit learns from."""

    @abstractmethod
    def for_critic(self, count: int) -> Example: ...

    @abstractmethod
    def for_generator(self, judged: Example) -> Example:
        """Given what the critic has just seen."""


class GANModel(GeneratorModel):
    """Holds the generator to sample from. The critic lives only as long as the fit."""

    trainer = Trainer

    def __init__(self, options: GAN, spec: ImageSpec, classes: int, generator: nn.Module) -> None:
        super().__init__()
        self.options, self.spec, self.classes = options, spec, classes
        self.generator = generator

    @abstractmethod
    def examples(self, images: Images, conditions: Tensor, context: Context) -> Examples: ...

    @abstractmethod
    def draw(self, generator: nn.Module, conditions: Tensor) -> Batch: ...

    def fit(self, images: Images, context: Context) -> None:
        options, runtime = self.options, context.runtime
        steps = options.steps
        if options.epochs:
            batches = options.epochs * math.ceil(len(images) / options.batch_size)
            steps = math.ceil(batches / options.critic_steps)
        learner = copy.deepcopy(self.generator) if options.average else self.generator
        critic = options.networks(self.spec, self.classes)[1]
        key = (type(options), options.model_dump_json(), self.spec, self.classes)
        repays = options.repays_compiling(self.spec, steps)
        trainer = self.trainer(options, learner, critic, runtime, key if repays else None)
        runtime.arrange(self.generator)
        conditions = self.conditions(images.labels)
        examples = self.examples(images, conditions, context)
        present = conditions.unique().to(context.device)
        share = max(2, options.batch_size // runtime.processes)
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
                example = examples.for_critic(share)
                context.log(
                    critic=trainer.update_critic(example, step % options.penalty_every == 0)
                )
            context.log(generator=trainer.update_generator(examples.for_generator(example)))
            if options.average:
                _follow(self.generator, learner, step)
            if context.milestone(PICTURES):
                self._picture(present, context)
        self._settle(self.generator, present)

    @torch.no_grad()
    def sample(self, labels: Tensor, context: Context) -> Batch:
        context.runtime.arrange(self.generator)
        # bf16 has about the precision of an 8-bit pixel, and too little for a deeper one.
        with context.autocast() if self.spec.depth == 8 else nullcontext():
            made = self.draw(self.generator.eval(), self.conditions(labels))
        return replace(made, labels=labels)

    def conditions(self, labels: Tensor) -> Tensor:
        return labels if self.classes > 1 else torch.zeros_like(labels)

    @torch.no_grad()
    def _settle(
        self, generator: nn.Module, present: Tensor, batches: int = SETTLING_BATCHES
    ) -> None:
        """Measure batch-norm statistics afresh: running ones lag behind the weights."""
        norms = [m for m in generator.train().modules() if isinstance(m, nn.BatchNorm2d)]
        for norm in norms:
            norm.reset_running_stats()
            norm.momentum = None
        size = self.options.batch_size
        for batch in range(batches if norms else 0):
            turns = torch.arange(batch * size, (batch + 1) * size, device=present.device)
            self.draw(generator, present[turns % len(present)])

    @torch.no_grad()
    def _picture(self, present: Tensor, context: Context) -> None:
        """The same noise at every stage of the fit."""
        with context.runtime.seeded(context.seed):
            generator = copy.deepcopy(self.generator)
            self._settle(generator, present, batches=2)
            conditions = present[torch.arange(8, device=present.device) % len(present)]
            context.picture(self.draw(generator.eval(), conditions).pixels)


@torch.no_grad()
def _follow(average: nn.Module, learner: nn.Module, step: int) -> None:
    """Average over roughly the last twentieth of the steps so far, so that a short fit works."""
    share = min(1.0, 20 / (step + 1))
    torch._foreach_lerp_(list(average.parameters()), list(learner.parameters()), share)
    if buffers := list(average.buffers()):
        torch._foreach_copy_(buffers, list(learner.buffers()))
