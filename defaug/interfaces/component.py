"""What all four kinds of plugin have in common."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from defaug.hashing import file_digest
from defaug.options import Options

if TYPE_CHECKING:
    from defaug.samples.images import Images


@dataclass(frozen=True)
class Setup:
    """What a plugin may inspect before any training starts."""

    train: Images
    """The real training photos, with the run's spec and classes."""
    generated: int
    """How many images the generators will add in all."""


class Component(Options):
    """A frozen set of options that builds a torch object. Import torch inside its methods."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What recipes call it."""
    revision: ClassVar[int] = 1
    """Raise this to retire cached results when something outside the plugin's package changes."""
    unused: ClassVar[tuple[str, ...]] = ()
    """Inherited options that this plugin has no use for. They are refused if changed."""

    @model_validator(mode="after")
    def _nothing_is_ignored(self, info: ValidationInfo) -> Self:
        # A finished run must open even if an earlier release let such an option pass.
        if (keys := self.changed(self.unused)) and not (info.context or {}).get("stored"):
            raise ValueError(f"`{keys[0]}` does not apply to {self.name}")
        return self

    def check(self, setup: Setup) -> None:
        """Raise `InputError` if this plugin could not finish. Fetch any weights here."""

    def fingerprint(self) -> dict[str, Any]:
        """Everything about this plugin that its results depend on."""
        files = {
            key: file_digest(value)
            for key, value in self
            if isinstance(value, Path) and value.is_file()
        }
        return {**self.model_dump(mode="json"), **files, "revision": self.revision}

    @model_serializer(mode="wrap")
    def _with_name(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"use": self.name, **dump(self)}


class Learner(Component):
    """A plugin whose models are fitted."""

    data_parallel: ClassVar[bool] = False
    """Whether a fit can be shared by `torchrun`'s processes, through `Runtime.average`."""

    minutes: float | None = Field(
        None, gt=0, description="A time budget for each fit, which then keeps its best weights."
    )
