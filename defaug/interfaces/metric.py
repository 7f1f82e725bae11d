"""Metrics turn images and predictions into named numbers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from defaug.interfaces.component import Component

if TYPE_CHECKING:
    from defaug.interfaces.evidence import Evidence

Need = Literal["classifier", "generated"]
Values = dict[str, float | None]


class Score(BaseModel):
    """One metric's result. What could not be measured is `None`, never 0 or 1."""

    model_config = ConfigDict(defer_build=True)

    values: Values
    """The headline numbers, most important first."""
    counts: dict[str, int]
    """How many images of each kind stand behind them."""
    basis: str
    """In a few words, the features used and the real side compared with."""
    per_class: dict[str, Values] = {}
    notes: list[str] = []
    """Sentences that the user must see: what was flagged, or why a value is missing."""
    details: dict[str, JsonValue] = {}


class Metric(Component):
    """Measures a finished run."""

    kind: ClassVar[str] = "metric"

    def needs(self) -> set[Need]:
        """What the recipe must produce. This is checked before any training."""
        return set()

    @abstractmethod
    def measure(self, evidence: Evidence) -> Score: ...
