"""The options of `transplant`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from defaug import Generator, ImageSpec, Setup
from defaug_plugins.generators.photos import MostPhotos

if TYPE_CHECKING:
    from defaug import GeneratorModel


class Transplant(Generator):
    """Masked defects, varied and blended onto good parts in places like their own."""

    name: ClassVar[str] = "transplant"
    unused: ClassVar[tuple[str, ...]] = ("minutes",)
    uses_good: ClassVar[bool] = True

    per: Literal["all"] = Field(
        "all", description="Always one model: the good class needs the defects' shapes."
    )
    horizontal_flip: bool = Field(True, description="Mirror half of the defects left to right.")
    vertical_flip: bool = Field(True, description="Mirror half of the defects top to bottom.")
    scale: float = Field(
        0.25, ge=0, le=1, description="A defect grows or shrinks by a factor of up to 1 + this."
    )
    rotation: float = Field(10, ge=0, le=180, description="The largest turn, in degrees.")
    elastic: float = Field(
        0.04, ge=0, le=0.2, description="The typical bend, as a share of the defect's size."
    )
    contrast: float = Field(
        0.25, ge=0, le=1, description="Its contrast changes by a factor of up to 1 + this."
    )
    feather: float = Field(
        2, ge=0, le=32, description="The width of the blend outside the mask, in pixels."
    )
    tries: int = Field(
        12,
        ge=1,
        le=64,
        description="Shapes and good photos tried for each image; the best is kept.",
    )
    photos: MostPhotos = 64

    def check(self, setup: Setup) -> None:
        from defaug_plugins.generators.transplant.roles import roles

        roles(setup.train)

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.transplant.model import TransplantModel

        return TransplantModel(self)
