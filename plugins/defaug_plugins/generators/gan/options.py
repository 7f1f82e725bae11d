"""The options of the shared loop. A GAN is these and two networks."""

from __future__ import annotations

import copy
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from defaug import Generator, ImageSpec, InputError, Setup

if TYPE_CHECKING:
    from torch import nn

    from defaug import GeneratorModel

Beta = Annotated[float, Field(ge=0, lt=1)]
SMALLEST_SIDE = 16
COMPILED_PIXELS = 1 << 30
COMPILED_MINUTES = 5

NOTHING_ADDED: dict[str, Any] = {
    "per": "class",
    "augment": (),
    "sharpen": 0,
    "anchor": 0,
    "average": False,
    "r1": 0,
    "penalty_every": 1,
    "decay": False,
    "upsample": "transpose",
    "noise_layers": False,
}
"""Turns off everything that the papers don't have."""


class GAN(Generator):
    """A generator network and a critic, trained against each other."""

    data_parallel: ClassVar[bool] = True
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """For each preset, the values of the options that the user leaves out."""

    preset: Literal["default", "paper"] = Field(
        "default",
        description="`paper` starts from the published networks, loss and settings alone.",
    )
    per: Literal["class", "image", "all"] = Field(
        "all", description="One model for each class, for each photo, or conditional for all."
    )
    steps: int = Field(3000, ge=1, description="Generator updates of each model.")
    epochs: int | None = Field(
        None, ge=1, description="The critic's passes over a model's rows. It replaces `steps`."
    )
    batch_size: int = Field(16, ge=2, description="Real images in each update.")
    critic_steps: int = Field(1, ge=1, description="Critic updates for each generator update.")
    learning_rate: float = Field(1e-3, gt=0, description="The generator's Adam learning rate.")
    critic_learning_rate: float = Field(1e-3, gt=0, description="The critic's learning rate.")
    betas: tuple[Beta, Beta] = Field((0.0, 0.99), description="Adam's betas.")
    decay: bool = Field(True, description="Lower both rates to zero over the last 40% of steps.")
    loss: Literal["bce", "hinge", "wasserstein"] = Field(
        "bce", description="`wasserstein` comes with the gradient penalty."
    )
    penalty: float = Field(10, ge=0, description="The weight of the gradient penalty.")
    r1: float = Field(1, ge=0, description="The weight of the R1 penalty, on real images.")
    penalty_every: int = Field(
        4, ge=1, description="Apply the penalties on every nth step only, n times as strongly."
    )
    augment: tuple[Literal["light", "shift", "cutout"], ...] = Field(
        ("shift",), description="Differentiable augmentation of the critic's inputs."
    )
    sharpen: float = Field(
        8, ge=0, le=32, description="How much fine detail is amplified in what the critic sees."
    )
    anchor: float = Field(
        10, ge=0, description="The weight of redrawing each photo from a noise vector of its own."
    )
    closeness: float = Field(
        0.6, ge=0, lt=1, description="With `anchor`, how near a sample's noise is to such a vector."
    )
    average: bool = Field(True, description="Sample from a moving average of the weights.")
    latent: int = Field(100, ge=1, description="The length of the noise vector.")
    noise: Literal["normal", "uniform"] = Field("normal", description="The noise's distribution.")
    width: int = Field(256, ge=8, le=4096, description="Channels at the coarsest level.")
    upsample: Literal["resize", "transpose"] = Field(
        "resize", description="Resize then convolve, or transposed convolutions, which leave grids."
    )
    noise_layers: bool = Field(True, description="Add learnt noise at each level, for texture.")
    slope: float = Field(0.2, ge=0, lt=1, description="LeakyReLU's slope in the critic.")

    @model_validator(mode="wrap")
    @classmethod
    def _apply_preset(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(values, dict):
            return validate(values)
        preset = cls.presets.get(str(values.get("preset")), {})
        # Steps that the user gives outrank a preset's epochs.
        options = validate(preset | ({"epochs": None} if "steps" in values else {}) | values)
        # The preset's values count as defaults, so that they change when the preset does.
        options.model_fields_set.intersection_update(values)
        return options

    @abstractmethod
    def networks(self, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
        """`generator(noise, labels)` gives images in [−1, 1]; `critic(images, labels)`, (N,)."""

    def check(self, setup: Setup) -> None:
        if min(setup.train.spec.size) < SMALLEST_SIDE:
            raise InputError(f"needs a data.size of at least {SMALLEST_SIDE} pixels a side.")

    def repays_compiling(self, spec: ImageSpec, steps: int) -> bool:
        """By a fixed rule, never by a timing, so that a run repeats."""
        pixels = steps * (self.critic_steps + 1) * self.batch_size * spec.height * spec.width
        return pixels >= COMPILED_PIXELS and (self.minutes or math.inf) >= COMPILED_MINUTES

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.gan.prior import NoiseGAN

        return NoiseGAN(self, spec, classes if self.per == "all" else 1)


def inherited(key: str, default: object) -> Any:
    """One of the shared fields, with a default of a GAN's own."""
    field = copy.copy(GAN.model_fields[key])
    field.default = default
    return field
