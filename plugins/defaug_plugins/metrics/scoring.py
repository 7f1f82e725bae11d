"""Lay out an image metric's figures: overall, for each class, and beside the reference."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from defaug import Score
from defaug_plugins.metrics.reference import choose_reference
from defaug_plugins.metrics.values import Unmeasurable, Values, quoted

if TYPE_CHECKING:
    from defaug import Evidence, Images


@dataclass(frozen=True)
class Comparison:
    """Images to score against real photos, in one class or, without a label, in all."""

    all_images: Images
    all_real: Images
    label: int | None

    @cached_property
    def images(self) -> Images:
        return self.all_images if self.label is None else self.all_images.of_class(self.label)

    @cached_property
    def real(self) -> Images:
        return self.all_real if self.label is None else self.all_real.of_class(self.label)


class Scorer(ABC):
    """Computes one metric's figures for a comparison. `score` decides which to compare."""

    keys: tuple[str, ...]
    """The names of the figures, headline first."""
    basis: str
    needs_real_of_class = True

    @abstractmethod
    def figures(self, comparison: Comparison) -> Values:
        """The figures named in `keys`, or raise `Unmeasurable`."""

    def annotate(self, score: Score, evidence: Evidence) -> None:  # noqa: B027 (optional)
        """Add this metric's own notes and details."""

    def score(self, evidence: Evidence, least: int) -> Score:
        reference = choose_reference(evidence, least)
        gaps: dict[tuple[str, str], list[str]] = defaultdict(list)

        def scope(label: int | None) -> tuple[Values, dict[str, int]]:
            def attempt(comparison: Comparison, figure: str) -> Values:
                try:
                    self._require(comparison, least)
                    return self.figures(comparison)
                except Unmeasurable as reason:
                    gaps[figure, str(reason)].append(place)
                    return {}

            place = "all classes" if label is None else quoted([evidence.real.classes[label]])
            whole = Comparison(evidence.generated, evidence.real, label)
            real = Comparison(reference.photos, reference.against, label)
            matched = Comparison(reference.matched, reference.against, label)
            # Each figure is only there to be read beside the one before it.
            own = attempt(whole, self.keys[0])
            of_real = attempt(real, "reference") if own else {}
            of_matched = attempt(matched, "matched") if of_real else {}
            return self._lay_out(own, of_real, of_matched), {
                "generated": len(whole.images),
                "real": len(whole.real),
                "reference": len(real.images),
                "reference_against": len(real.real),
            }

        values, counts = scope(None)
        classes = {name: scope(label) for label, name in enumerate(evidence.real.classes)}
        details: dict[str, Any] = {"counts": {name: pair[1] for name, pair in classes.items()}}
        score = Score(
            values=values,
            counts=counts,
            basis=f"{self.basis}; reference: {reference.source}",
            per_class={name: pair[0] for name, pair in classes.items()},
            notes=[
                f"No `{figure}` figure for {', '.join(places)}: {reason}."
                for (figure, reason), places in gaps.items()
            ],
            details=details,
        )
        self.annotate(score, evidence)
        return score

    def _require(self, comparison: Comparison, least: int) -> None:
        if not len(comparison.images):
            raise Unmeasurable("there are no images to score")
        if len(comparison.images) < least:
            raise Unmeasurable(f"it needs {least} or more images to score")
        if self.needs_real_of_class and len(comparison.real) < least:
            raise Unmeasurable(f"it needs {least} or more real photos to compare with")

    def _lay_out(self, own: Values, of_real: Values, of_matched: Values) -> Values:
        values: Values = {}
        for key in self.keys:
            prefix = f"{key}_" if values else ""
            values[key] = own.get(key)
            values[f"{prefix}reference"] = of_real.get(key)
            values[f"{prefix}matched"] = of_matched.get(key)
        return values


def classes_where(score: Score, holds: Callable[[Values], bool]) -> list[str]:
    return [name for name, values in score.per_class.items() if holds(values)]
