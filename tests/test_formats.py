"""Stored runs of every released format must keep opening, and keep their answers.

`fixtures/make.py` made the runs and `expected` with the released code. When a test here fails,
mend the code, not the fixtures.
"""

import json
import shutil
from itertools import permutations
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

import tiny_networks  # noqa: F401 (registers the architectures that the stored recipes name)
from defaug import Result, StudyResult, load_images

STORED = Path(__file__).parent / "fixtures" / "format-1"
PHOTOS, EXPECTED = STORED / "photos", STORED / "expected"
SCORE_TOLERANCE = 1e-3
GREY_LEVELS = 2
MASK_PIXELS = 2

# Each run's `expand` stages, its classifier, and the options that it is stored for.
RUNS = {
    "dcgan-lenet": (["dcgan", "classical"], "lenet", {"escape_rate": 0.05, "data.good": "light"}),
    "lenet-crop": ([], "lenet", {"escape_rate": 0.05, "data.crop": 48}),
    "probe": ([], "probe", {"classifier.weight_decay": 0.1}),
    "locator-overview": (
        [],
        "locator",
        {"classifier.overview": True, "classifier.keep_shape": None},
    ),
    "locator-kept-shape": (
        [],
        "locator",
        {"classifier.keep_shape": "height", "classifier.surroundings": True},
    ),
    "transplant": (["transplant"], None, {"data.good": "fine"}),
    "patch-synthesis": (["patch-synthesis"], None, {"data.good": "fine"}),
    "fewshot-gan": (["fewshot-gan"], None, {"data.good": "fine"}),
}
GENERATORS = [name for name, (stages, _, _) in RUNS.items() if stages]
CLASSIFIERS = [name for name, (_, classifier, _) in RUNS.items() if classifier]


@pytest.fixture
def result(name, tmp_path):
    """A copy, so that no release can change what the next one is tested on."""
    return Result(shutil.copytree(STORED / name, tmp_path / name))


@pytest.fixture
def answers(name):
    return json.loads((EXPECTED / name / "answers.json").read_text("utf-8"))


def read(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)


def generated(folder):
    """Each class's (pixels, mask or None) pairs."""
    home = folder / "dataset" if (folder / "dataset").is_dir() else folder
    pairs = {}
    for path in home.glob("*/*.png"):
        mask = folder / "masks" / path.relative_to(home)
        pair = read(path).astype(int), read(mask) > 127 if mask.exists() else None
        pairs.setdefault(path.parent.name, []).append(pair)
    return pairs


def alike(made, expected):
    (pixels, mask), (true_pixels, true_mask) = made, expected
    if pixels.shape != true_pixels.shape or (mask is None) != (true_mask is None):
        return False
    same_mask = mask is None or (mask != true_mask).sum() <= MASK_PIXELS
    return same_mask and np.abs(pixels - true_pixels).max() <= GREY_LEVELS


def test_every_stored_run_is_tested():
    assert {path.parent.name for path in STORED.glob("*/recipe.yaml")} == RUNS.keys()


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_recipe_keeps_its_plugins_and_options(name, result):
    stages, classifier, options = RUNS[name]
    assert [stage.name for stage in result.recipe.expand] == stages
    assert getattr(result.recipe.classifier, "name", None) == classifier
    assert {key: attrgetter(key)(result.recipe) for key in options} == options


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_describes_itself_with_its_scores(name, result, answers):
    stored = json.loads((STORED / name / "results.json").read_text("utf-8"))["metrics"]
    assert {key: result.scores[key].values for key in stored} == {
        key: score["values"] for key, score in stored.items()
    }
    assert str(len(answers["dataset"])) in repr(result)
    if name in CLASSIFIERS:
        assert f"{100 * stored['classification']['values']['accuracy']:.1f}" in repr(result)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_dataset_keeps_its_images_and_labels(result, answers):
    for images in (result.dataset, load_images(result.folder / "dataset")):
        assert len(images) == len(answers["dataset"])
        labels = [images.classes[label] for label in images.labels.tolist()]
        assert sorted(labels) == sorted(answers["dataset"])
    assert [result.dataset.classes[label] for _, label in result.dataset] == answers["dataset"]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_stored_classifier_gives_the_released_labels_and_scores(result, answers):
    predictions = {answer.image.name: answer for answer in result.predict(PHOTOS, device="cpu")}
    assert predictions.keys() == answers["predictions"].keys()
    for photo, expected in answers["predictions"].items():
        assert predictions[photo].label == expected["label"], photo
        assert predictions[photo].scores == pytest.approx(expected["scores"], abs=SCORE_TOLERANCE)


@pytest.mark.parametrize("name", ["lenet-crop", "locator-kept-shape"])
def test_a_stored_classifier_exports_with_the_released_answers(result, answers, tmp_path):
    path = tmp_path / "model.onnx"
    assert result.export(path) < SCORE_TOLERANCE
    session = onnxruntime.InferenceSession(path)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    for photo, expected in answers["predictions"].items():
        image = np.atleast_3d(read(PHOTOS / photo))[None, ..., ::-1].copy()
        scores, labels = session.run(["scores", "label"], {"image": image})
        assert classes[labels[0]] == expected["label"], photo
        assert scores[0] == pytest.approx([expected["scores"][c] for c in classes], abs=5e-3)


@pytest.mark.parametrize("name", ["transplant"])
def test_a_stored_transplant_still_moves_its_own_defects(name, result, tmp_path):
    """The method has changed, so the images do. Their classes and the defects' look do not."""
    result.generate(2, out := tmp_path / "more", seed=0, device="cpu")
    made, expected = generated(out), generated(EXPECTED / name / "generated")
    assert made.keys() == expected.keys()
    for label, pairs in made.items():
        new, old = (
            np.concatenate([np.asarray(p)[np.asarray(m) > 0].ravel() for p, m in some])
            for some in (pairs, expected[label])
        )
        assert bool(new.size) == bool(old.size)
        assert not old.size or abs(np.median(new) - np.median(old)) < 40


@pytest.mark.parametrize("name", sorted(set(GENERATORS) - {"transplant"}))
def test_a_stored_generator_makes_the_released_images_and_masks(name, result, tmp_path):
    result.generate(2, out := tmp_path / "more", seed=0, device="cpu")
    made, expected = generated(out), generated(EXPECTED / name / "generated")
    assert {label: len(pairs) for label, pairs in made.items()} == dict.fromkeys(expected, 2)
    # A file is named by its pixels, so one grey level can change both its name and its place.
    for label, pairs in made.items():
        assert any(all(map(alike, order, expected[label])) for order in permutations(pairs)), label
    assert len(load_images(out)) == 2 * len(result.dataset.classes)


def test_a_stored_comparison_keeps_its_verdict_and_figures(tmp_path):
    study = StudyResult(shutil.copytree(STORED / "comparison", tmp_path / "comparison"))
    assert study.verdicts == {"transplant": "cannot tell"}
    for figure in ("plain", "cannot tell", "-4.8", "-28.0", "+18.4", "41.5", "36.7"):
        assert figure in repr(study)
