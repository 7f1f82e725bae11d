"""The `data` and `split` sections of a recipe. They need no torch."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from defaug.formats.options import Reading
from defaug.options import LocalPath, Options

Length = Annotated[int, Field(ge=8, le=4096)]
Builtin = Annotated[str, StringConstraints(pattern="^sample:")]
USUAL_SHARE = 0.15


class Data(Reading):
    """Where the photos are and how to read them."""

    path: Builtin | LocalPath | None = Field(
        None,
        union_mode="left_to_right",
        description="A folder, a CSV, a YOLO or COCO file, or `sample:gears`.",
    )
    size: tuple[Length, Length] | Length | Literal["native"] | None = Field(
        None,
        description="The working size: one side, [height, width], or `native` to keep each "
        "photo's own. By default it follows the training photos' shape and defects.",
    )
    model_size: tuple[Length, Length] | Length | None = Field(
        None, description="With `size: native`, the size at which classifiers and GANs work."
    )
    guess_good: bool = Field(True, description="Without `good`, find that class by name or masks.")
    find_parts: bool = Field(True, description="Group photos by their likeness.")
    crop: Length | None = Field(
        None, description="Work on squares of this many source pixels, cut around each defect."
    )
    skip_broken: bool = Field(False, description="Leave out unreadable photos instead of stopping.")

    @field_validator("size", mode="before")
    @classmethod
    def _numbers_or_native(cls, size: Any) -> Any:
        if isinstance(size, str) and not size.isdigit() and (size := size.lower()) != "native":
            raise ValueError("give one number, [height, width] or native")
        return size

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.model_size and not self.is_native:
            raise ValueError("`model_size` applies only with `size: native`")
        return self

    @property
    def is_native(self) -> bool:
        return self.size == "native"

    @property
    def shape(self) -> tuple[int, int] | None:
        """The working size, if it is given."""
        size = self.model_size if self.size == "native" else self.size
        return (size, size) if isinstance(size, int) else size

    def working_at(self, size: tuple[int, int] | None) -> Self:
        return self.replace(**{"model_size" if self.is_native else "size": size})


class Split(Options):
    """How the parts are shared out. Sides that the data itself states take precedence."""

    val: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="The share of parts for validation. By default 0.15 if anything is chosen on "
        "them or nothing is trained, and otherwise 0.",
    )
    test: float = Field(USUAL_SHARE, ge=0, lt=1, description="The share of parts for the test.")
    shots: int | None = Field(
        None, ge=1, description="Train on this many parts of each class, and test on all the rest."
    )
    folds: int | None = Field(
        None,
        ge=0,
        le=100,
        description="Cross-validate in this many folds, then train on every photo. By default, "
        "`auto` does so when the test would be too small. 0 is never.",
    )
    anew: bool = Field(False, description="Ignore the sides that the data itself states.")

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if (self.val or 0) + self.test >= 1:
            raise ValueError("val and test together must be less than 1")
        if self.folds == 1:
            raise ValueError("cross-validation needs at least 2 folds")
        return self
