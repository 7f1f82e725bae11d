"""The recipe."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from defaug.data.options import Data, Split
from defaug.documents import format_yaml, parse_yaml, read_yaml
from defaug.errors import InputError
from defaug.interfaces.augmenter import Augmenter
from defaug.interfaces.classifier import Classifier
from defaug.interfaces.component import Component
from defaug.interfaces.generator import Generator
from defaug.interfaces.metric import Metric
from defaug.options import LocalPath, Options, validated
from defaug.recipe.overrides import override, with_rivals_dropped
from defaug.registry import registry

if TYPE_CHECKING:
    from defaug.data.load import Photos

FORMAT = 1
SLOTS = {
    "expand": ("generator", "augmenter"),
    "online": ("augmenter",),
    "classifier": ("classifier",),
    "metrics": ("metric",),
}


def _plugin(value: Any, info: ValidationInfo) -> Component:
    """A plugin, from itself, its name, or `{use: name, ...}`."""
    options = {"use": value} if isinstance(value, str) else value
    if isinstance(value, Component):
        chosen = type(value)
    elif isinstance(options, dict) and "use" in options:
        try:
            chosen = registry().component(str(options["use"]))
        except InputError as error:
            raise ValueError(str(error)) from None
    else:
        raise ValueError("give a plugin's name, or {use: NAME, ...} with its options")
    if not hasattr(chosen, "name"):
        raise ValueError(f"{chosen.__name__} needs a `name`")
    if chosen.kind not in SLOTS[info.field_name or ""]:
        home = next(slot for slot, kinds in SLOTS.items() if chosen.kind in kinds)
        raise ValueError(f"the {chosen.kind} '{chosen.name}' belongs under '{home}'")
    if isinstance(value, Component):
        return value
    own = {key: item for key, item in options.items() if key != "use"}
    return chosen.model_validate(own, context=info.context)


_PLUGIN = BeforeValidator(_plugin)


class _Metrics(Options):
    metrics: list[Annotated[Metric, _PLUGIN]]


class RecipeValue(Options):
    """How to expand some photos, what to train on them, and what to measure."""

    model_config = ConfigDict(title="Recipe")
    _file: Path | None = PrivateAttr(None)

    format: int = Field(FORMAT, description="The version of the recipe format.")
    data: Data = Field(default_factory=Data, description="The photos.")
    split: Split = Field(default_factory=Split, description="The split by part.")
    expand: list[Annotated[SerializeAsAny[Component], _PLUGIN]] = Field(
        default=[], description="Generators and augmenters. Each adds to all the rows before it."
    )
    online: list[Annotated[SerializeAsAny[Augmenter], _PLUGIN]] = Field(
        default=[], description="Augmenters for each of the classifier's training batches."
    )
    classifier: Annotated[SerializeAsAny[Classifier], _PLUGIN] | None = Field(
        default=None, description="Without one, the run only expands the data."
    )
    metrics: list[Annotated[SerializeAsAny[Metric], _PLUGIN]] = Field(
        default=[], description="With a classifier, `classification` is always measured."
    )
    adviser: str | None = Field(
        None, description="Adapts the recipe to its training photos before it runs, as `auto` does."
    )
    reject: LocalPath | None = Field(
        None, description="A text file of synthetic images to strike out, one name a line."
    )
    escape_rate: float | None = Field(
        None, gt=0, lt=1, description="The share of defective parts that may pass as good."
    )
    seed: int = Field(0, ge=0, description="Decides the split and all other randomness.")
    device: str = Field("auto", description="auto, cpu, cuda, cuda:N or mps.")
    precision: Literal["auto", "fp32", "bf16"] = Field(
        "auto", description="For training. `auto` takes bf16 on hardware that has it."
    )
    compile: bool = Field(True, description="Compile long fits' steps, if there is a compiler.")
    estimate: bool = Field(
        False, description="Time a few steps first, and say how long it will take."
    )

    @model_validator(mode="wrap")
    @classmethod
    def _is_readable(cls, values: Any, validate: Any) -> Self:
        if not isinstance(values, dict | cls):
            raise ValueError("a recipe is a set of keys, such as data, expand and classifier")
        if isinstance(values, dict) and str(stated := values.get("format", FORMAT)) != str(FORMAT):
            raise ValueError(f"has format {stated}, and this defaug reads {FORMAT}. Upgrade it.")
        recipe: Self = validate(values)
        return recipe

    @field_validator("expand", "online", "metrics", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict | Component) else value or []

    @field_validator("data", "split", mode="before")
    @classmethod
    def _section(cls, value: Any, info: ValidationInfo) -> Any:
        is_path = info.field_name == "data" and isinstance(value, str | Path)
        return {"path": value} if is_path else {} if value is None else value

    @model_validator(mode="after")
    def _needs_are_met(self) -> Self:
        for metric in self.metrics:
            if "classifier" in metric.needs() and not self.classifier:
                raise ValueError(f"metrics: '{metric.name}' needs a classifier")
            if "generated" in metric.needs() and not self.generators:
                raise ValueError(f"metrics: '{metric.name}' needs a generator under expand")
        if not self.classifier and (self.online or self.escape_rate):
            raise ValueError(f"{'online' if self.online else 'escape_rate'}: needs a classifier")
        return self

    def refuse_ignored(self) -> None:
        """Checked before a run and not on loading, so that every finished run still opens."""
        split, has_share = self.split, bool(self.split.changed(["test"]))
        if split.shots and has_share:
            raise InputError("split.shots: tests on all other parts, so leave out split.test.")
        if split.folds and (has_share or split.val or split.shots):
            raise InputError("split.folds: tests every part, so leave out val, test and shots.")
        if split.folds and not (self.classifier and self.classifier.keep == "last"):
            raise InputError("split.folds: needs a classifier, and one without `keep: best`.")
        for place, augmenter in enumerate(self.online):
            if changed := augmenter.changed(augmenter.expand_only):
                raise InputError(f"online.{place}: `{changed[0]}` applies only under expand.")

    def __eq__(self, other: object) -> bool:
        """Wherever they were read from."""
        return isinstance(other, RecipeValue) and dict(self) == dict(other)

    @property
    def file(self) -> Path | None:
        """Where it was read from. A run never replaces that file."""
        return self._file

    def replace(self, **changes: Any) -> Self:
        return self._from_my_file(super().replace(**changes))

    def _from_my_file(self, copy: Self) -> Self:
        copy._file = self._file
        return copy

    @property
    def generators(self) -> list[Generator]:
        return [stage for stage in self.expand if isinstance(stage, Generator)]

    @property
    def has_working_size(self) -> bool:
        """Whether some model sees every image at one size, even if the images keep their own."""
        return bool(self.classifier) or not all(generator.edits for generator in self.generators)

    def plugins(self) -> dict[str, Component]:
        """Every plugin, by its dotted key."""
        found: dict[str, Component] = {}
        for slot in SLOTS:
            if isinstance(value := getattr(self, slot), list):
                found |= {f"{slot}.{place}": plugin for place, plugin in enumerate(value)}
            elif value:
                found[slot] = value
        return found

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """Read a YAML file, or find a built-in recipe by its name."""
        path = Path(source)
        if path.is_file() or path.suffix or len(path.parts) > 1:
            recipe = validated(cls, read_yaml(path), path, path.absolute().parent)
            recipe._file = path.absolute()
            return recipe
        return cast(Self, registry().recipe(str(source)))

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        return validated(cls, parse_yaml(text, "recipe"), "recipe")

    @classmethod
    def metrics_from(cls, entries: list[object]) -> list[Metric]:
        """Metrics from what a recipe's `metrics` may hold, for use without a recipe."""
        return validated(_Metrics, {"metrics": entries}, "score").metrics

    def to_yaml(self, *, defaults: bool = True) -> str:
        values = self.model_dump(mode="json", exclude_unset=not defaults)
        return format_yaml({"format": self.format} | values)

    def set(self, changes: Mapping[str, object]) -> Self:
        """A copy with dotted keys changed, such as `{"expand.1.steps": 50}`."""
        values = self.given()
        changes = with_rivals_dropped(changes)
        for key, value in changes.items():
            values = override(values, key.split("."), value, key)
        return self._from_my_file(validated(type(self), values, "recipe"))

    def on(self, photos: Photos | str | os.PathLike[str] | None) -> Self:
        """This recipe for other photos. Options given to `load_images` replace the recipe's."""
        if photos is None:
            return self
        if isinstance(photos, str | os.PathLike):
            return self.set({"data.path": photos})
        if not hasattr(photos, "options"):
            raise InputError("give a path, or what `load_images` returned, without changing it.")
        return self.set({f"data.{key}": value for key, value in photos.options.given().items()})
