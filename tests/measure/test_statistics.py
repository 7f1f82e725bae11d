import numpy as np
import pytest
from sklearn.metrics import f1_score

from defaug.measure.statistics import Answers, f1_of, paired_gain, score_interval


def simulate(seed, gain, parts_a_class, shots, repeats, test_share=0.3, classes=6):
    """Each recipe has its own hard parts, in all repeats, and its own luck in each repeat."""
    chance = np.random.default_rng(seed)
    truth = np.arange(classes).repeat(parts_a_class)
    hardness = chance.random((2, len(truth)))
    sides = [[], []]
    for _ in range(repeats):
        tested = np.flatnonzero(chance.random(len(truth)) < test_share).repeat(shots)
        for side, error in enumerate((0.25 - gain, 0.25)):
            wrong = hardness[side, tested] < error + chance.normal(0, 0.02)
            predicted = (truth[tested] + wrong * (1 + tested % (classes - 1))) % classes
            sides[side].append(Answers([str(part) for part in tested], truth[tested], predicted))
    return paired_gain(*sides)


@pytest.mark.parametrize(
    ("parts", "shots", "repeats"), [(5, 6, 5), (30, 6, 10), (30, 1, 2), (100, 1, 3)]
)
def test_with_no_true_difference_at_most_5_percent_get_a_verdict(parts, shots, repeats):
    verdicts = [simulate(seed, 0, parts, shots, repeats)[2] for seed in range(200)]
    assert verdicts.count("cannot tell") >= 190


def test_a_true_gain_of_ten_points_is_found_and_covered():
    results = [simulate(seed, 0.1, 300, 1, 5) for seed in range(40)]
    assert sum(verdict == "helped" for *_, verdict in results) >= 36
    assert sum(low < 0.1 < high for _, (low, high), _ in results) >= 38
    assert simulate(0, -0.15, 300, 1, 5)[2] == "hurt"


def test_more_photos_of_the_same_parts_add_no_certainty():
    assert simulate(0, 0.1, 10, 1, 5)[1] == pytest.approx(simulate(0, 0.1, 10, 20, 5)[1])


def test_one_repeat_gives_no_verdict():
    assert simulate(0, 0.2, 300, 1, 1)[1:] == (None, "cannot tell")


def test_macro_f1_is_scikit_learns():
    truth, predicted = np.random.default_rng(0).integers(4, size=(2, 50))
    assert f1_of(Answers([], truth, predicted)) == pytest.approx(
        f1_score(truth, predicted, average="macro")
    )


@pytest.mark.parametrize(
    ("parts", "shots", "recall"),
    [
        ([3, 10], 1, 0.9),
        ([8, 50], 4, 0.75),
        ([5] * 6, 1, 0.95),
        ([5] * 6, 3, 0.6),
        ([200] * 2, 1, 0.8),
    ],
)
def test_a_scores_interval_holds_the_score_on_new_parts(parts, shots, recall):
    def answers(seed, times):
        chance, truth = (
            np.random.default_rng(seed),
            np.arange(len(parts)).repeat(parts).repeat(times),
        )
        other = (truth + chance.integers(1, len(parts), len(truth))) % len(parts)
        predicted = np.where(chance.random(len(truth)) < recall, truth, other)
        return Answers(*(a.repeat(shots) for a in (np.arange(len(truth)), truth, predicted)))

    true = f1_of(answers(0, 500))
    intervals = [score_interval(answers(seed, 1)) for seed in range(1, 101)]
    assert sum(low <= true <= high for low, high in intervals) >= 93
    assert np.mean([high - low for low, high in intervals]) < 2.5 / sum(parts) ** 0.5
