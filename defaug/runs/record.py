"""`results.json`: all that a run measured, and all that is needed to use its models."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from defaug.documents import read_json
from defaug.errors import InputError
from defaug.interfaces.metric import Score
from defaug.options import validated
from defaug.samples.spec import ImageSpec

FORMAT = 1
RESULTS = "results.json"
RECIPE = "recipe.yaml"
REPORT = "report.html"


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FitRecord(Stored):
    label: str
    seconds: float
    parameters: int
    curves: dict[str, list[tuple[int, float | None]]]
    stopped: tuple[int, int] | None = None
    """The steps done and the steps planned, if the time budget ended the fit."""
    runtime: str | None = None
    """Where it ran, which on a cluster may differ from the run's."""


class ModelRecord(Stored):
    stage: str
    labels: list[int]
    """The classes that a generator's model makes."""
    folder: str | None
    """Its weights' place in the run's folder, unless they were dropped."""
    sources: list[str]
    """The ids of the real photos that it descends from."""
    fit: FitRecord
    shown: dict[str, list[str]] = {}
    """For each image that it was fitted on and that is no source photo, the photos in that."""

    @property
    def place(self) -> int:
        """A generator's place under `expand`."""
        return int((self.folder or "").split("/")[1].removeprefix("expand-"))


class Rate(Stored):
    """A count of parts, with Clopper-Pearson limits."""

    count: int
    parts: int
    interval: tuple[float, float] | None
    """Two-sided, 95%."""
    at_most: float | None
    """One-sided, 95%."""
    photos: tuple[int, int] | None = None
    """The wrong photos of these parts, and all of them."""


class OperatingPoint(Stored):
    target: float | None
    threshold: float | None
    """A photo is rejected when 1 − its good score reaches this. Without one, the top score wins."""
    missed: Rate
    false_rejects: Rate
    parts_needed: int | None
    """Further defective parts, all caught, that would show the target to be met."""


class Count(Stored):
    photos: int
    parts: int


class RunRecord(Stored):
    format: int = FORMAT
    spec: ImageSpec
    classes: list[str]
    good: int | None
    sides: dict[str, dict[str, Count]]
    """By side, then by class."""
    dataset: dict[str, int]
    """The expanded set's rows, by origin."""
    metrics: dict[str, Score]
    operating_point: OperatingPoint | None
    generators: list[ModelRecord]
    classifier: ModelRecord | None
    notes: list[str]
    seconds: dict[str, float]
    runtime: str
    versions: dict[str, str]
    interval: tuple[float, float] | None = None
    """Of macro-F1, 95%."""
    folds: int = 0
    """How many folds gave the score, if the model has trained on every photo."""
    parts_named: bool | None = None
    """Whether the user named every scored part."""
    about_good: str = ""
    """Which class is good, and why."""

    @property
    def threshold(self) -> float | None:
        return self.operating_point.threshold if self.operating_point else None


R = TypeVar("R", bound=Stored)


def read_record(kind: type[R], folder: Path) -> R:
    path = folder / RESULTS
    if not path.is_file():
        raise InputError(f"{folder}: is not a finished run, since it has no {RESULTS}.")
    values = read_json(path)
    if isinstance(values, dict) and (stated := values.get("format")) != FORMAT:
        raise InputError(
            f"{path}: has format {stated}, and this defaug reads {FORMAT}. Upgrade it."
        )
    if isinstance(values, dict) and "verdicts" in values and kind is RunRecord:
        raise InputError(f"{folder}: is a comparison. Give one of the runs in {folder / 'runs'}.")
    if isinstance(values, dict) and "verdicts" not in values and kind is not RunRecord:
        raise InputError(f"{folder}: is a single run, not a comparison.")
    return validated(kind, values, path)
