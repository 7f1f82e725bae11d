"""How sure a score is, and whether one recipe's predictions are better than another's.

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
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit
from torch import Tensor

from defaug.defects import Array
from defaug.runs.study_record import Verdict

A = TypeVar("A", Array, Tensor)
SWAPS = 2000


@dataclass(frozen=True)
class Answers:
    """One recipe's answers in one repeat, with an entry for each scored photo."""

    parts: Sequence[str]
    truth: Array
    predicted: Array


def f1_of(answers: Answers) -> float:
    return float(_f1(_tallies(answers, _classes([answers])).sum(axis=0)))


def score_interval(answers: Answers) -> tuple[float, float] | None:
    """95%, for macro-F1 on new parts like these, by giving the parts random weights.

    That alone would make ten right answers certain. So, as in Clopper and Pearson's interval, the
    lower end assumes one more part that is wrong, and the upper end one more that is right.
    """
    if not len(answers.parts):
        return None
    classes = _classes([answers])
    _, parts = np.unique(answers.parts, return_inverse=True)
    np.add.at(tallies := np.zeros((parts.max() + 1, 3, classes)), parts, _tallies(answers, classes))
    photos, tested = tallies[:, 1].sum(0), np.unique(answers.truth)
    usual = (photos / np.maximum(1, (tallies[:, 1] > 0).sum(0)))[tested]
    chance = np.random.default_rng(0)
    drawn = np.tensordot(chance.exponential(size=(SWAPS, len(tallies))), tallies, axes=1)
    # With many classes their errors average out, so each gets less than a whole part.
    extra = usual * chance.gamma(max(0.25, min(1, 2 / len(tested))), size=(SWAPS, len(tested)))
    right, wrong = drawn.copy(), drawn
    right[:, :, tested] += extra[:, None]
    wrong[:, 1, tested] += extra
    others = (1 - np.eye(classes))[tested] / max(1, classes - 1)
    wrong[:, 2] += extra @ others
    low, high, score = (
        np.quantile(_f1(wrong), 0.025),
        np.quantile(_f1(right), 0.975),
        f1_of(answers),
    )
    return min(float(low), score), max(float(high), score)


def gain_between_models(
    new: Answers, old: Answers
) -> tuple[float, tuple[float, float] | None, Verdict]:
    """For two finished models, where only the luck of the parts is left."""
    return _verdict(f1_of(new) - f1_of(old), _margin_from_parts([new], [old]))


def paired_gain(
    new: Sequence[Answers], old: Sequence[Answers]
) -> tuple[float, tuple[float, float] | None, Verdict]:
    gains = np.array([f1_of(a) - f1_of(b) for a, b in zip(new, old, strict=True)])
    gain, repeats = float(gains.mean()), len(gains)
    if repeats < 2:
        return gain, None, "cannot tell"
    from_repeats = stdtrit(repeats - 1, 0.975) * gains.std(ddof=1) / math.sqrt(repeats)
    return _verdict(gain, math.hypot(_margin_from_parts(new, old), from_repeats))


def _margin_from_parts(new: Sequence[Answers], old: Sequence[Answers]) -> float:
    parts = sorted({part for answers in new for part in answers.parts})
    return float(stdtrit(max(1, len(parts) - 1), 0.975) * _swapped_gains(new, old, parts).std())


def _verdict(gain: float, margin: float) -> tuple[float, tuple[float, float] | None, Verdict]:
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
    hits, photos, predictions = np.moveaxis(tallies.astype(np.float64), -2, 0)
    return np.asarray(macro_f1(hits, photos, predictions))


def macro_f1(hits: A, photos: A, predictions: A) -> A:
    """From (..., classes) arrays or tensors of counts: the mean over the classes with photos."""
    scores = 2 * hits / (photos + predictions).clip(min=1e-9)
    mean: A = scores.sum(-1) / (photos > 0).sum(-1)
    return mean
