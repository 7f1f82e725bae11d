"""Tell copies and collapse from honest images, by how far apart real parts are."""

from typing import Any

import torch
from torch import Tensor

from defaug import Context, Evidence, Images, Score
from defaug_plugins.metrics.neighbours import distances, nearest, same_part, thumbnails
from defaug_plugins.metrics.reference import draw
from defaug_plugins.metrics.scoring import Comparison, Scorer, classes_where
from defaug_plugins.metrics.values import Unmeasurable, Values, quoted

MARGIN = 0.2  # how far `copied` may exceed the real photos' share before it is flagged
VARIETY_SAMPLE = 100
ROUNDING = 1e-6


class CopyingScorer(Scorer):
    keys = ("copied", "distance")
    basis = "pixels, against the nearest real training photo of any class, flips included"
    needs_real_of_class = False

    def __init__(self, copy_ratio: float, collapse_ratio: float, context: Context) -> None:
        self._copy_ratio = copy_ratio
        self._collapse_ratio = collapse_ratio
        self._context = context
        self._spacing: dict[Images, Tensor] = {}
        self._nearest: dict[tuple[Images, Images], tuple[Tensor, Tensor]] = {}

    def figures(self, comparison: Comparison) -> Values:
        images, real = comparison.all_images, comparison.all_real
        if len({row.group for row in real.rows}) < 2:
            raise Unmeasurable("it needs real photos of 2 or more parts to compare with")
        if real not in self._spacing:
            self._spacing[real] = nearest(real, real, self._context, other_parts=True)[0]
        if (images, real) not in self._nearest:
            self._nearest[images, real] = nearest(images, real, self._context)
        distance, photo = self._nearest[images, real]
        copied = distance <= self._copy_ratio * self._spacing[real][photo] + ROUNDING
        rows = slice(None) if comparison.label is None else images.labels == comparison.label
        return {
            "copied": float(copied[rows].double().mean()),
            "distance": float(distance[rows].median()),
        }

    def annotate(self, score: Score, evidence: Evidence) -> None:
        self._add_variety(score, evidence)

        def copies(values: Values) -> bool:
            usual = max(values["reference"] or 0, score.values["reference"] or 0)
            return (values["copied"] or 0) > usual + MARGIN

        def collapsed(values: Values) -> bool:
            return values["variety"] is not None and values["variety"] < self._collapse_ratio

        flags: dict[str, Any] = {
            "copying": classes_where(score, copies),
            "collapse": classes_where(score, collapsed),
        }
        score.details["flags"] = flags
        score.notes[:0] = [
            *(
                f"Copying: {score.per_class[name]['copied']:.0%} of the images generated for "
                f"'{name}' are near-copies of training photos."
                for name in flags["copying"]
            ),
            *(
                f"Collapse: the images generated for '{name}' are nearly one image. They differ "
                f"{score.per_class[name]['variety']:.0%} as much as real parts do."
                for name in flags["collapse"]
            ),
        ]

    def _add_variety(self, score: Score, evidence: Evidence) -> None:
        """How far apart a class's generated images are, as a share of how far its parts are."""
        borrowed, missing = [], []
        for label, (name, values) in enumerate(score.per_class.items()):
            generated = evidence.generated.of_class(label)
            own = _typical_distance(generated)
            usual = _typical_distance(evidence.real.of_class(label))
            if own is not None and not usual and (usual := _typical_distance(evidence.real)):
                borrowed.append(name)
            values["variety"] = own / usual if own is not None and usual else None
            if generated and values["variety"] is None:
                missing.append(name)
        known = [v["variety"] for v in score.per_class.values() if v["variety"] is not None]
        score.values["variety"] = min(known, default=None)
        if borrowed:
            score.notes.append(
                f"With fewer than 2 real parts, `variety` is set against the parts of all classes "
                f"for {quoted(borrowed)}."
            )
        if missing:
            score.notes.append(
                f"No `variety` figure for {quoted(missing)}: it needs 2 or more generated images, "
                "and 2 or more real parts that differ."
            )


def _typical_distance(images: Images) -> float | None:
    """The median distance between different parts."""
    sample = draw(images, VARIETY_SAMPLE)
    different = torch.logical_not(same_part(sample, sample))
    if not different.any():
        return None
    small = thumbnails(sample)
    median = float(distances(small, small)[different].median())
    return median if median > ROUNDING else 0.0
