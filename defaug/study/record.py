"""A study's `results.json`."""

from typing import Literal

from defaug.interfaces.metric import Score
from defaug.run.record import FORMAT, Count, FitRecord, Stored

Verdict = Literal["helped", "hurt", "cannot tell"]


class Difference(Stored):
    """In macro-F1, as a fraction."""

    recipe: str
    against: str
    claim: str
    gain: float
    interval: tuple[float, float] | None
    """95%. One repeat gives none."""
    verdict: Verdict


class Arm(Stored):
    """One recipe. All but `macro_f1` comes from the first repeat."""

    macro_f1: list[float]
    metrics: dict[str, Score]
    classifier: FitRecord | None
    seconds: dict[str, float]
    folder: str | None
    recipe: str


class StudyRecord(Stored):
    format: int = FORMAT
    title: str
    scored_on: Literal["test", "val"]
    repeats: int
    reference: str
    verdicts: dict[str, Verdict]
    """Each other recipe against the reference."""
    differences: list[Difference]
    best: str | None
    arms: dict[str, Arm]
    sides: dict[str, dict[str, Count]]
    scored_parts: int
    notes: list[str]
    versions: dict[str, str]
