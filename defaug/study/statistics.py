"""Whether one recipe's predictions are better than another's.

The gain is the mean, over repeats, of the difference in macro-F1. Two things blur it:

- Which parts happen to exist. More repeats don't cure this, since they share parts. Its size is
  the spread of the gain when the two recipes' answers are swapped for random parts, with all of a
  part's photos in all repeats swapped together.
- The split and the training's randomness, whose size is the spread between repeats.

Each gets its own 95% margin, and they add in quadrature. Some noise is in both, so the interval
errs on the wide side.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from defaug.samples.pixels import Array
from defaug.study.record import Verdict

SWAPS = 2000


@dataclass(frozen=True)
class Answers:
    """One recipe's answers in one repeat, with an entry for each scored photo."""

    parts: Sequence[str]
    truth: Array
    predicted: Array


def macro_f1(answers: Answers) -> float:
    return float(_f1(_tallies(answers, _classes([answers])).sum(axis=0)))


def paired_gain(
    new: Sequence[Answers], old: Sequence[Answers]
) -> tuple[float, tuple[float, float] | None, Verdict]:
    gains = np.array([macro_f1(a) - macro_f1(b) for a, b in zip(new, old, strict=True)])
    gain, repeats = float(gains.mean()), len(gains)
    if repeats < 2:
        return gain, None, "cannot tell"
    parts = sorted({part for answers in new for part in answers.parts})
    from_parts = stdtrit(max(1, len(parts) - 1), 0.975) * _swapped_gains(new, old, parts).std()
    from_repeats = stdtrit(repeats - 1, 0.975) * gains.std(ddof=1) / math.sqrt(repeats)
    margin = math.hypot(from_parts, from_repeats)
    low, high = max(-1.0, gain - margin), min(1.0, gain + margin)
    return gain, (low, high), "helped" if low > 0 else "hurt" if high < 0 else "cannot tell"


def _swapped_gains(new: Sequence[Answers], old: Sequence[Answers], parts: list[str]) -> Array:
    numbers = {part: number for number, part in enumerate(parts)}
    swaps = np.random.default_rng(0).integers(2, size=(SWAPS, len(parts)), dtype=np.int8)
    classes, total = _classes([*new, *old]), np.zeros(SWAPS)
    for first, second in zip(new, old, strict=True):
        mine, theirs = _tallies(first, classes), _tallies(second, classes)
        differ = np.flatnonzero(first.predicted != second.predicted).tolist()
        swapped = swaps[:, [numbers[first.parts[photo]] for photo in differ]]
        moved = np.tensordot(swapped, (theirs - mine)[differ], axes=1)
        total += _f1(mine.sum(axis=0) + moved) - _f1(theirs.sum(axis=0) - moved)
    return total / len(new)


def _classes(all_answers: Sequence[Answers]) -> int:
    return 1 + int(max(max(a.truth.max(), a.predicted.max()) for a in all_answers))


def _tallies(answers: Answers, classes: int) -> Array:
    """(photos, 3, classes): what each photo adds to a class's hits, photos and predictions."""
    truth, predicted = (
        np.eye(classes, dtype=np.float32)[a] for a in (answers.truth, answers.predicted)
    )
    return np.stack([truth * predicted, truth, predicted], axis=1)


def _f1(tallies: Array) -> Array:
    """The mean over the classes that have photos."""
    hits, photos, predictions = np.moveaxis(tallies.astype(np.float64), -2, 0)
    scores = 2 * hits / np.maximum(photos + predictions, 1)
    mean: Array = scores.sum(axis=-1) / (photos > 0).sum(axis=-1)
    return mean
