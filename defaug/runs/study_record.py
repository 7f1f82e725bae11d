"""What sets recipes or models side by side: a study's `results.json`, and an evaluation."""

from dataclasses import dataclass
from typing import Literal

from defaug.interfaces.metric import Score
from defaug.runs.record import FORMAT, Count, FitRecord, OperatingPoint, Stored

Verdict = Literal["helped", "hurt", "cannot tell"]


@dataclass(frozen=True)
class Claim:
    """That one recipe classifies better than another."""

    recipe: str
    against: str
    text: str = ""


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
    parts_named: bool | None = None


class Evaluation(Stored):
    """A stored model's score on photos that it has not seen."""

    score: Score
    interval: tuple[float, float] | None
    """Of macro-F1, 95%."""
    operating_point: OperatingPoint | None
    good: str | None
    parts_named: bool
    set_aside: dict[str, str]
    """Why each of these photos was not scored."""
    mistakes: dict[str, tuple[str, str]]
    """The true class of each wrong photo, and the class that it was given."""
    difference: Difference | None
    """The gain over another model, on the same photos."""
    notes: list[str]

    @property
    def macro_f1(self) -> float | None:
        return self.score.values["macro_f1"]
