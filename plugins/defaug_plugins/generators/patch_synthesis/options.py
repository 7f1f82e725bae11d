"""The options of `patch-synthesis`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from defaug import Generator, ImageSpec
from defaug_plugins.generators.photos import MostPhotos

if TYPE_CHECKING:
    from defaug import GeneratorModel


class PatchSynthesis(Generator):
    """Rearranges one photo's patches from coarse to fine. It needs no training and no masks."""

    name: ClassVar[str] = "patch-synthesis"
    unused: ClassVar[tuple[str, ...]] = ("minutes",)

    variation: float = Field(
        1, gt=0, le=4, description="How far the first guess at the layout strays from the photo's."
    )
    coarsest: int = Field(
        20,
        ge=10,
        le=48,
        description="The side at which the layout is drawn. Smaller keeps larger shapes whole.",
    )
    completeness: float = Field(
        1, ge=0, le=1, description="How strongly patches that are not yet used are preferred."
    )
    resolution: int = Field(
        512,
        ge=16,
        le=2048,
        description="Larger photos shrink to this longer side, or to the working size's if more.",
    )
    photos: MostPhotos = 64

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.patch_synthesis.model import PatchModel

        return PatchModel(self, spec)
