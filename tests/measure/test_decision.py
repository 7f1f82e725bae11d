import pytest
import torch
from scipy.stats import binomtest

from defaug.measure.decision import (
    Judged,
    choose_threshold,
    decide,
    operating_point,
    parts_needed,
    rate,
)
from support import images_from


def scored(labels, defect_scores, groups=None):
    scores = torch.tensor(defect_scores)
    images = images_from(
        torch.rand(len(labels), 1, 8, 8), labels, groups=groups, classes="gd", good=0
    )
    return Judged.at(images, torch.stack([1 - scores, scores], 1), None)


def wrong(count, parts):
    return rate([[part < count] for part in range(parts)])


def test_no_misses_in_ten_parts_still_allows_26_percent():
    assert wrong(0, 10).at_most == pytest.approx(0.259, abs=1e-3)
    assert parts_needed(0, 10, 0.01) == 289
    assert parts_needed(0, 400, 0.01) == 0


@pytest.mark.parametrize(("count", "parts"), [(0, 7), (3, 20), (5, 5)])
def test_intervals_are_exact(count, parts):
    assert wrong(count, parts).interval == pytest.approx(
        tuple(binomtest(count, parts).proportion_ci())
    )


def test_errors_are_counted_by_part():
    judged = scored([1, 1, 1, 0, 0, 0], [0.9, 0.1, 0.8, 0.7, 0.6, 0.1], "aabccd")
    point = operating_point(judged, None, None)
    assert (point.missed.count, point.missed.parts) == (1, 2)
    assert (point.false_rejects.count, point.false_rejects.parts) == (1, 2)
    assert (point.missed.photos, point.false_rejects.photos) == ((1, 3), (2, 3))


def test_a_model_that_always_says_good_is_exposed():
    judged = scored([0] * 500 + [1] * 12, [0.01] * 512)
    assert operating_point(judged, None, None).missed.count == 12


@pytest.mark.parametrize(("target", "missed"), [(0.01, 0), (0.3, 2)])
def test_the_threshold_lets_through_no_more_than_the_target(target, missed):
    judged = scored([0] + [1] * 9, [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
    decided = decide(judged.probabilities, 0, choose_threshold(judged, target))
    assert decided.tolist() == [0] * (1 + missed) + [1] * (9 - missed)
