"""The options of `procedural`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal, get_args

from pydantic import Field, field_validator

from defaug import Generator, ImageSpec, InputError, Setup
from defaug_plugins.generators.photos import MostPhotos

if TYPE_CHECKING:
    from defaug import GeneratorModel, Images

Kind = Literal["scratch", "crack", "pit", "stain", "dent", "chip", "foreign"]


class Procedural(Generator):
    """Invented scratches, cracks, pits, stains, dents, chips and foreign matter on good parts."""

    name: ClassVar[str] = "procedural"
    unused: ClassVar[tuple[str, ...]] = ("minutes",)
    uses_good: ClassVar[bool] = True
    edits: ClassVar[bool] = True
    invents: ClassVar[str | None] = "defect"

    per: Literal["all"] = Field("all", description="Always one model: it needs only good photos.")
    kinds: tuple[Kind, ...] = Field(
        get_args(Kind), min_length=1, description="What to draw. Repeat one to draw it more often."
    )
    size: tuple[float, float] = Field(
        (0.012, 0.6),
        description="A defect's least and greatest length, as shares of the photo's mean side.",
    )
    strength: float = Field(1, ge=0.25, le=4, description="A factor on each defect's contrast.")
    photos: MostPhotos = 64

    @field_validator("size")
    @classmethod
    def _is_a_range(cls, size: tuple[float, float]) -> tuple[float, float]:
        if not 0 < size[0] <= size[1] <= 1:
            raise ValueError("give two shares above 0 and up to 1, the smaller first")
        return size

    def check(self, setup: Setup) -> None:
        clean_photos(setup.train)

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.procedural.model import ProceduralModel

        return ProceduralModel(self)


def clean_photos(images: Images) -> tuple[int, Images]:
    """The good class, and its photos that have no defect."""
    if (good := images.good) is None:
        raise InputError("procedural: needs one class of good parts. Name it with data.good.")
    clean = images.of_class(good).where(lambda row: not row.defect_share)
    if not clean.rows:
        raise InputError(
            f"procedural: the good class '{images.classes[good]}' has no training photo without "
            "a defect. Set data.good to another."
        )
    return good, clean
