"""The base of the metrics that score generated images."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from defaug import InputError, Metric, Need, Score, Setup
from defaug_plugins.metrics.scoring import Scorer

if TYPE_CHECKING:
    from defaug import Evidence


class ImageMetric(Metric):
    """Scores generated images overall and for each class, beside real photos."""

    def needs(self) -> set[Need]:
        return {"generated"}

    def least(self) -> int:
        """The fewest images on each side that give a figure."""
        return 2

    def check(self, setup: Setup) -> None:
        least = self.least()
        if setup.generated < least:
            raise InputError(
                f"{self.name}: needs {least} or more generated images, and there would be "
                f"{setup.generated}. Raise a generator's `samples`, or remove this metric."
            )
        if len(setup.train) < least:
            raise InputError(
                f"{self.name}: needs {least} or more real training photos, and there are "
                f"{len(setup.train)}. Add photos, hold fewer out, or remove this metric."
            )

    @abstractmethod
    def scorer(self, evidence: Evidence) -> Scorer: ...

    def measure(self, evidence: Evidence) -> Score:
        return self.scorer(evidence).score(evidence, self.least())
