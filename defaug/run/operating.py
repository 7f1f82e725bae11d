"""Missed defects and false rejects, counted by part."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable

import torch
from scipy.special import betaincinv
from torch import Tensor

from defaug.run.record import OperatingPoint, Rate
from defaug.samples.images import Images


def decide(probabilities: Tensor, good: int | None, threshold: float | None) -> Tensor:
    """Each photo's class. Past the threshold, it is the likeliest defect."""
    if good is None or threshold is None:
        return probabilities.argmax(1)
    is_good = torch.arange(probabilities.shape[1]) == good
    defect = probabilities.masked_fill(is_good, -1).argmax(1)
    # Written so that a score of NaN is a reject.
    return torch.where(1 - probabilities[:, good] < threshold, good, defect)


def choose_threshold(validation: Images, probabilities: Tensor, good: int, target: float) -> float:
    """The laxest threshold at which a new defective part's chance to pass is within `target`.

    With too few parts to reach the target, it is the laxest that catches all of them.
    """
    scores = (1 - probabilities[:, good]).tolist()
    faintest = sorted(_by_part(validation, scores, lambda label: label != good, min))
    limit = faintest[max(0, math.floor(target * (len(faintest) + 1)) - 1)]
    # Halfway to the next photo, so that it does not rest on one photo's exact score.
    return (limit + max((score for score in scores if score < limit), default=0.0)) / 2


def operating_point(
    test: Images, probabilities: Tensor, good: int, target: float | None, threshold: float | None
) -> OperatingPoint:
    """A part counts as wrong if any of its photos is, since a line may take only that one."""
    passed = (decide(probabilities, good, threshold) == good).float().tolist()
    missed = _by_part(test, passed, lambda label: label != good, max)
    accepted = _by_part(test, passed, lambda label: label == good, min)
    misses = round(sum(missed))
    return OperatingPoint(
        target=target,
        threshold=threshold,
        missed=rate(misses, len(missed)),
        false_rejects=rate(len(accepted) - round(sum(accepted)), len(accepted)),
        parts_needed=parts_needed(misses, len(missed), target) if target else None,
    )


def _by_part(
    images: Images,
    values: list[float],
    counts: Callable[[int], bool],
    combine: Callable[[Iterable[float]], float],
) -> list[float]:
    parts: dict[str, list[float]] = {}
    for row, value in zip(images.rows, values, strict=True):
        if counts(row.label):
            parts.setdefault(row.group, []).append(value)
    return [combine(photos) for photos in parts.values()]


def rate(count: int, parts: int) -> Rate:
    if not parts:
        return Rate(count=0, parts=0, interval=None, at_most=None)
    interval = 1 - _upper(parts - count, parts, 0.975), _upper(count, parts, 0.975)
    return Rate(count=count, parts=parts, interval=interval, at_most=_upper(count, parts, 0.95))


def parts_needed(misses: int, parts: int, target: float) -> int:
    def is_enough(more: int) -> bool:
        return _upper(misses, parts + more, 0.95) <= target

    return bisect_left(range(10**12), True, key=is_enough)


def _upper(count: int, parts: int, confidence: float) -> float:
    return 1.0 if count == parts else float(betaincinv(count + 1, parts - count, confidence))
