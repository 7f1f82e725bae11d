"""Generators make new images."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from defaug.interfaces.component import Learner
from defaug.samples.spec import ImageSpec

if TYPE_CHECKING:
    from defaug.interfaces.models import GeneratorModel
    from defaug.samples.images import Images


class Generator(Learner):
    """Builds models that fit on training images and then sample new ones."""

    kind: ClassVar[str] = "generator"
    uses_good: ClassVar[bool] = False
    """Whether every model also receives the good class's photos, for use as backgrounds."""
    edits: ClassVar[bool] = False
    """Whether its model is an `EditorModel`, which works at each photo's own size."""
    invents: ClassVar[str | None] = None
    """The name of a class that it makes without any example. It makes no other."""

    samples: int = Field(100, ge=1, le=1_000_000, description="Images to add for each class.")
    per: Literal["class", "image", "all"] = Field(
        "class", description="Fit one model for each class, for each photo, or for all classes."
    )
    fit_on: Literal["real", "all"] = Field(
        "real", description="Fit on real photos and their repeats, or on every earlier row."
    )
    keep_weights: bool = Field(
        True, description="Store the fitted models with the run, for `defaug generate`."
    )

    @abstractmethod
    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        """An unfitted model. `classes` counts the run's classes, whichever this model will see."""

    def labels(self, train: Images) -> list[int]:
        """The classes that it makes images of: by default, those of the training photos."""
        if self.invents:
            return [train.classes.index(self.invents)]
        return sorted({row.label for row in train.rows})

    def fingerprint(self) -> dict[str, Any]:
        # Neither changes a fit, so neither may cause another one.
        return super().fingerprint() | {"samples": None, "keep_weights": None}
