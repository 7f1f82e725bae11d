"""The `data` and `split` sections of a recipe. They need no torch."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from defaug.formats.options import Reading
from defaug.options import LocalPath, Options

Length = Annotated[int, Field(ge=8, le=4096)]
Sample = Annotated[str, StringConstraints(pattern="^sample:")]


class Data(Reading):
    """Where the photos are and how to read them."""

    path: Sample | LocalPath | None = Field(
        None,
        union_mode="left_to_right",
        description="A folder, a CSV, a YOLO or COCO file, or `sample:gears`.",
    )
    size: tuple[Length, Length] | Length | None = Field(
        None,
        description="The working size: one side, or [height, width]. By default it follows the "
        "training photos' shape and defects.",
    )
    group_pattern: str | None = Field(
        None,
        description="A regular expression that finds the part's name in a photo's relative path.",
    )
    find_parts: bool = Field(True, description="Group near-identical photos whose part is unnamed.")
    crop: Length | None = Field(
        None, description="Work on squares of this many source pixels, cut around each defect."
    )
    skip_broken: bool = Field(False, description="Leave out unreadable photos instead of stopping.")

    @field_validator("size", mode="before")
    @classmethod
    def _one_or_two_numbers(cls, size: Any) -> Any:
        if isinstance(size, str) and not size.isdigit():
            raise ValueError("give one number, or [height, width]")
        return size

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @property
    def shape(self) -> tuple[int, int] | None:
        return (self.size, self.size) if isinstance(self.size, int) else self.size


class Split(Options):
    """How the parts are shared out. Sides that the data itself states take precedence."""

    val: float = Field(0.15, ge=0, lt=1, description="Each class's share of parts for validation.")
    test: float = Field(0.15, ge=0, lt=1, description="Each class's share of parts for the test.")
    shots: int | None = Field(
        None, ge=1, description="Train on this many parts of each class, and test on all the rest."
    )

    anew: bool = Field(False, description="Ignore the sides that the data itself states.")

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("val and test together must be less than 1")
        return self
