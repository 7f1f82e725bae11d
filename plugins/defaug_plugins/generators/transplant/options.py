"""The options of `transplant`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from defaug import Generator, ImageSpec, Setup
from defaug_plugins.generators.photos import MostPhotos

if TYPE_CHECKING:
    from defaug import GeneratorModel, Images


class Transplant(Generator):
    """Masked defects, varied and blended onto good parts in places like their own."""

    name: ClassVar[str] = "transplant"
    unused: ClassVar[tuple[str, ...]] = ("minutes",)
    uses_good: ClassVar[bool] = True
    edits: ClassVar[bool] = True

    per: Literal["all"] = Field(
        "all", description="Always one model: the good class needs the defects' shapes."
    )
    classes: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="The classes to make. By default all, and the good one, whose images get "
        "harmless patches so that a seam does not give a defect away.",
    )
    horizontal_flip: bool | Literal["auto"] = Field(
        "auto", description="Mirror left to right. `auto` does if the good photos have no slant."
    )
    vertical_flip: bool | Literal["auto"] = Field("auto", description="The same, top to bottom.")
    scale: float = Field(
        0.15, ge=0, le=1, description="A defect grows or shrinks by a factor of up to 1 + this."
    )
    rotation: Annotated[float, Field(ge=0, le=180)] | Literal["auto"] = Field(
        "auto",
        description="The largest turn, in degrees. `auto` goes by the good photos' edges: any "
        "angle on a round part, quarter turns on a square pattern, and otherwise 10.",
    )
    elastic: float = Field(
        0.05, ge=0, le=0.2, description="The largest bend, as a share of the defect's size."
    )
    contrast: float = Field(
        0.15, ge=0, le=1, description="Its contrast changes by a factor of up to 1 + this."
    )
    feather: float = Field(
        2, ge=0, le=32, description="The width of the blend outside the mask, in pixels."
    )
    tries: int = Field(8, ge=1, le=64, description="Shapes and places tried on each photo.")
    most: int = Field(3, ge=1, le=64, description="The most defects added to a photo, if small.")
    photos: MostPhotos = 64

    def check(self, setup: Setup) -> None:
        from defaug_plugins.generators.transplant.roles import roles

        roles(setup.train, self.classes)

    def labels(self, train: Images) -> list[int]:
        from defaug_plugins.generators.transplant.roles import roles

        usable = roles(train, self.classes)[1]
        return [
            label for label in usable if not self.classes or train.classes[label] in self.classes
        ]

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.transplant.model import TransplantModel

        return TransplantModel(self)
