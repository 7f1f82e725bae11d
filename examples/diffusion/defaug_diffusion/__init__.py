"""The options, and the hook. Torch is imported in `build`, so that listing plugins stays quick."""

from typing import ClassVar, Literal

from pydantic import Field

import defaug


class Diffusion(defaug.Generator):
    """A small class-conditional diffusion model, built on diffusers."""

    name: ClassVar[str] = "diffusion"

    per: Literal["class", "image", "all"] = Field(
        "all", description="One model for each class, for each photo, or conditional for all."
    )
    steps: int = Field(1500, ge=1, description="Training updates.")
    batch_size: int = Field(16, ge=1, description="Images in each update.")
    learning_rate: float = Field(2e-3, gt=0, description="AdamW's highest learning rate.")
    width: int = Field(16, ge=8, multiple_of=8, description="Channels at the finest level.")
    sampling_steps: int = Field(25, ge=1, le=1000, description="Denoising steps for an image.")

    def check(self, setup: defaug.Setup) -> None:
        if any(side % 4 for side in setup.train.spec.size):
            raise defaug.InputError("needs a data.size whose sides are multiples of 4.")

    def build(self, spec: defaug.ImageSpec, classes: int) -> "defaug.GeneratorModel":
        from defaug_diffusion.model import DiffusionModel

        return DiffusionModel(self, spec, classes)


@defaug.hookimpl
def defaug_components() -> list[type[defaug.Component]]:
    return [Diffusion]
