"""The base of every user-facing value: frozen, and strict about its keys."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from defaug.errors import suggest


def _absolute(path: Path, info: ValidationInfo) -> Path:
    base = (info.context or {}).get("base", Path.cwd())
    return Path(os.path.normpath(base / path.expanduser()))


LocalPath = Annotated[Path, AfterValidator(_absolute)]
"""A path option. In a recipe file it is relative to that file."""


class Options(BaseModel):
    """A field is at once a keyword, a YAML key, a schema property and a help line."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,  # listing plugins should not pay for their validators
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return values

    def given(self) -> dict[str, Any]:
        """The options that were set, as opposed to left at their defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some options changed."""
        return self.model_validate(self.given() | changes)
