"""The base of every user-facing value: frozen, and strict about its keys."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from defaug.errors import InputError, listing, suggest


def _absolute(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    base = (info.context or {}).get("base") or Path.cwd()
    typed = Path(str(path).replace("\\", "/"))  # a recipe written on Windows works elsewhere
    return Path(os.path.normpath(base / os.path.expanduser(typed)))  # noqa: PTH111 (Path's raises)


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

    def changed(self, keys: Iterable[str]) -> list[str]:
        """Those of some options that differ from their defaults."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some options changed."""
        return self.model_validate(self.given() | changes)


T = TypeVar("T", bound=BaseModel)


def validated(
    model: type[T],
    values: object,
    origin: object,
    base: Path | None = None,
    *,
    stored: bool = False,
) -> T:
    """Build a model, or raise an `InputError` with one line for each key at fault."""
    try:
        return model.model_validate(values, context={"base": base, "stored": stored})
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            # Drops the names that pydantic gives to the members of a union.
            steps = (str(step) for step in fault["loc"])
            key = ".".join(s for s in steps if "[" not in s and not s.startswith("constrained-"))
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] not in ("value_error", "missing"):
                message = f"{message}, not {str(fault['input'])[:60]!r}"
            faults[key] = f"{key}: {message}" if key else message
        first, *others = faults.values()
        raise InputError(f"{origin}: {first}{listing(others, 20)}") from None
