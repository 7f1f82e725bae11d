import pytest
import torch
from sklearn import metrics as sk

from defaug_plugins.metrics import Classification


@pytest.fixture
def classify(kit):
    def measure(counts, predicted, groups=None):
        test = kit.photos(counts, groups=groups)
        scores = torch.eye(len(counts))[predicted]
        return Classification().measure(kit.evidence(test, held_out=test, probabilities=scores))

    return measure


def test_figures_agree_with_scikit_learn(classify):
    true = [0] * 20 + [1] * 7 + [2] * 3
    predicted = torch.randint(3, (30,), generator=torch.Generator().manual_seed(1)).tolist()
    score = classify([20, 7, 3], predicted, groups=[str(i // 2) for i in range(30)])
    precision, recall, f1, photos = sk.precision_recall_fscore_support(true, predicted)
    assert score.values == pytest.approx(
        {
            "macro_f1": f1.mean(),
            "accuracy": sk.accuracy_score(true, predicted),
            "macro_precision": precision.mean(),
            "macro_recall": recall.mean(),
        }
    )
    assert score.per_class["b"] == pytest.approx(
        {"precision": precision[1], "recall": recall[1], "f1": f1[1], "photos": photos[1]}
    )
    assert score.details["confusion"] == sk.confusion_matrix(true, predicted).tolist()
    assert (score.counts, score.notes) == ({"photos": 30, "parts": 15}, [])


def test_a_class_without_test_photos_is_left_out_of_the_means(classify):
    score = classify([2, 2, 0], [0, 2, 1, 1])
    assert score.per_class["c"] == {"precision": None, "recall": None, "f1": None, "photos": 0}
    assert score.values["macro_recall"] == 0.75
    assert "No test photos" in score.notes[0] and "'c'" in score.notes[0]


def test_a_class_that_is_never_predicted_counts_as_zero(classify):
    score = classify([3, 1], [0, 0, 0, 0])
    assert score.per_class["b"] == {"precision": None, "recall": 0, "f1": 0, "photos": 1}
    assert score.values["macro_precision"] == 0.375
    assert "every test photo one class, 'a'" in score.notes[0]


def test_an_empty_test_side_gives_no_figures(kit):
    score = Classification().measure(kit.evidence(kit.photos([2, 2])))
    assert set(score.values.values()) == {None}
    assert "no test photos" in score.notes[0]


def test_scores_that_are_not_finite_give_no_figures(kit):
    test, scores = kit.photos([1, 1]), torch.full((2, 2), torch.nan)
    score = Classification().measure(kit.evidence(test, held_out=test, probabilities=scores))
    assert set(score.values.values()) == {None}
    assert "finite" in score.notes[0]
