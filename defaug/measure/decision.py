"""The one rule that turns scores into a class, and its missed defects and false rejects."""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import torch
from scipy.special import betaincinv
from torch import Tensor

from defaug.formats.photo import GUESSED
from defaug.measure.statistics import Answers
from defaug.runs.record import OperatingPoint, Rate
from defaug.samples.images import Images


def decide(probabilities: Tensor, good: int | None, threshold: float | None) -> Tensor:
    """Each photo's class. Past the threshold, it is the likeliest defect."""
    if good is None or threshold is None:
        return probabilities.argmax(1)
    is_good = torch.arange(probabilities.shape[1]) == good
    defect = probabilities.masked_fill(is_good, -1).argmax(1)
    # Written so that a score of NaN is a reject.
    return torch.where(1 - probabilities[:, good] < threshold, good, defect)


@dataclass(frozen=True, eq=False)
class Judged:
    """Real photos, a model's scores for them, and the class that each was given."""

    images: Images
    probabilities: Tensor
    decided: Tensor

    @classmethod
    def at(cls, images: Images, probabilities: Tensor, threshold: float | None) -> Self:
        return cls(images, probabilities, decide(probabilities, images.good, threshold))

    @property
    def answers(self) -> Answers:
        parts = [row.group for row in self.images.rows]
        return Answers(parts, self.images.labels.numpy(), self.decided.numpy())

    @property
    def has_named_parts(self) -> bool:
        return not any(row.group.startswith(GUESSED) for row in self.images.rows)

    def by_part(self, values: Tensor, *, good: bool) -> list[list[float]]:
        """A value for each photo, gathered by part, of the good photos or of the defective ones."""
        parts = defaultdict(list)
        for row, value in zip(self.images.rows, values.tolist(), strict=True):
            if (row.label == self.images.good) == good:
                parts[row.group].append(value)
        return list(parts.values())


def choose_threshold(judged: Judged, target: float) -> float | None:
    """The laxest threshold at which a new defective part's chance to pass is within `target`.

    With too few parts to reach the target, it is the laxest that catches all of them.
    """
    scores = 1 - judged.probabilities[:, judged.images.good]
    if not (faintest := sorted(map(min, judged.by_part(scores, good=False)))):
        return None
    limit = faintest[max(0, math.floor(target * (len(faintest) + 1)) - 1)]
    # Halfway to the next photo, so that it does not rest on one photo's exact score.
    return (limit + max((score for score in scores.tolist() if score < limit), default=0.0)) / 2


def operating_point(
    judged: Judged, target: float | None, threshold: float | None
) -> OperatingPoint | None:
    if (good := judged.images.good) is None:
        return None
    missed = rate(judged.by_part(judged.decided == good, good=False))
    return OperatingPoint(
        target=target,
        threshold=threshold,
        missed=missed,
        false_rejects=rate(judged.by_part(judged.decided != good, good=True)),
        parts_needed=parts_needed(missed.count, missed.parts, target) if target else None,
    )


def rate(errors: list[list[float]]) -> Rate:
    """A part counts as wrong if any of its photos is, since a line may take only that one."""
    count, parts = sum(map(any, errors)), len(errors)
    if not parts:
        return Rate(count=0, parts=0, interval=None, at_most=None)
    return Rate(
        count=count,
        parts=parts,
        interval=(1 - _upper(parts - count, parts, 0.975), _upper(count, parts, 0.975)),
        at_most=_upper(count, parts, 0.95),
        photos=(round(sum(map(sum, errors))), sum(map(len, errors))),
    )


def parts_needed(misses: int, parts: int, target: float) -> int:
    def is_enough(more: int) -> bool:
        return _upper(misses, parts + more, 0.95) <= target

    return bisect_left(range(10**12), True, key=is_enough)


def _upper(count: int, parts: int, confidence: float) -> float:
    return 1.0 if count == parts else float(betaincinv(count + 1, parts - count, confidence))
