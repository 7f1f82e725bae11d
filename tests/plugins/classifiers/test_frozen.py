import csv
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from pydantic import ValidationError

from defaug import Context, Defect, Defects, ImageSpec, InputError, Lesson, Recipe
from defaug.plan.prepare import prepare
from defaug.testing import check_plugin
from defaug_plugins import Locator, Probe
from defaug_plugins.classifiers.frozen.marks import strangeness
from defaug_plugins.classifiers.frozen.patch_head import Surroundings
from defaug_plugins.classifiers.frozen.views import plan_views
from defaug_plugins.recipes.auto import advise
from support import class_folders, images_from, save, texture


@pytest.fixture(scope="module")
def tiny(tiny_weights):
    folder = tiny_weights
    probe = {"model": "test_vit", "weights": folder / "test_vit"}
    return probe, probe | {"detail_model": "test_resnet", "detail_weights": folder / "test_resnet"}


def spotted(root, count=10, spot=8, widths=(64,)):
    for i in range(3 * count):
        name, value = [("bright", 255), ("dark", 0), ("fine", None)][i % 3]
        size = 64, widths[i // 3 % len(widths)]
        pixels, mask = texture(i, size), np.zeros(size, np.uint8)
        if value is not None:
            top, left = np.random.default_rng(i).integers(0, np.array(size) - spot + 1)
            mask[top : top + spot, left : left + spot] = 255
            pixels[mask > 0] = value
        save(root / name / f"{i}_mask.png", mask)
        save(root / name / f"{i}.png", pixels)
    return root


def run(classifier, photos, **more):
    data = {"size": 64, "find_parts": False}
    return Recipe(data=data, split={"val": 0, "test": 0.3}, classifier=classifier, **more).run(
        photos
    )


def check_deployed(result, tmp_path):
    predictions = list(result.predict(result.folder / "dataset"))
    assert np.mean([p.label == p.image.parent.name for p in predictions]) > 0.9
    assert result.export(tmp_path / "model.onnx") < 1e-3


def test_the_probe_learns_predicts_and_exports(tiny, tmp_path):
    result = run(Probe(**tiny[0]), class_folders(tmp_path / "p", 12), online=["classical"])
    assert result.scores["classification"].values["accuracy"] == 1
    check_deployed(result, tmp_path)


@pytest.mark.parametrize("surroundings", [False, True])
def test_the_locator_finds_small_defects_without_masks_at_prediction(tiny, tmp_path, surroundings):
    result = run(Locator(surroundings=surroundings, **tiny[1]), spotted(tmp_path / "p", 14))
    assert result.scores["classification"].values["accuracy"] > 0.8
    check_deployed(result, tmp_path)


def test_photos_of_many_shapes_score_alike_in_the_run_in_predict_and_in_onnx(tiny, tmp_path):
    locator = Locator(keep_shape="height", surroundings=True, overview=True, **tiny[1])
    photos = spotted(tmp_path / "p", 15, widths=(40, 64, 130))
    result = run(locator, photos, expand=["oversample"], online=["classical"])
    assert result.scores["classification"].values["accuracy"] > 0.8
    with (result.folder / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row, again in zip(rows, result.predict(row["image"] for row in rows), strict=True):
        assert again.scores == pytest.approx({c: float(row[c]) for c in again.scores}, abs=2e-3)
    assert result.export(tmp_path / "model.onnx") < 1e-3
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size in ((1, 1), (9, 2000), (700, 500)):
        pixels = texture(0, (700, 2000))[: size[0], : size[1]]
        (answer,) = result.predict(save(tmp_path / "odd.png", pixels))
        scores = session.run(None, {"image": np.stack([pixels[..., None]] * 2)})[0]
        assert scores[1] == pytest.approx(list(answer.scores.values()), abs=5e-3)


@pytest.mark.parametrize(
    ("anchor", "seen"), [("height", (128, 192)), ("width", (80, 128)), ("sum", (96, 160))]
)
def test_a_kept_shape_ignores_the_resolution_and_has_limits(tiny, anchor, seen):
    size_for = Locator(keep_shape=anchor, **tiny[1]).build(ImageSpec(128, 128), 2).size_for
    assert size_for(200, 300) == size_for(2000, 3000) == seen
    assert all(64 <= side <= 256 for side in size_for(5, 9000))


@pytest.mark.parametrize(
    ("sizes", "anchor", "size"),
    [
        ([(64, 64), (640, 700)], None, (336, 336)),
        ([(64, 32), (64, 224)], "height", (238, 476)),
        ([(32, 64), (96, 64)], "width", (336, 336)),
        ([(300, 400), (400, 300)], "sum", (336, 336)),
    ],
)
def test_auto_anchors_photos_of_many_shapes_by_their_steadiest_length(sizes, anchor, size):
    images = replace(images_from(torch.rand(2, 1, 8, 8), [0, 1]), good=0)
    rows = (
        replace(row, pixels=replace(row.pixels, shape=(1, *own)))
        for row, own in zip(images.rows, sizes, strict=True)
    )
    chosen = advise(Recipe.load("auto"), images.with_rows(rows))
    assert (chosen.classifier.keep_shape, chosen.data.size) == (anchor, size)


def test_the_locator_finds_small_defects_without_any_mask(tiny, tmp_path):
    for mask in spotted(tmp_path / "p", 14).rglob("*_mask.png"):
        mask.unlink()
    result = run(Locator(steps=200, clean="fine", overview=True, **tiny[1]), tmp_path / "p")
    assert result.scores["classification"].values["accuracy"] > 0.8
    check_deployed(result, tmp_path)


def test_surroundings_are_the_mean_of_a_patchs_own_neighbours():
    patches = torch.arange(16.0).view(1, 2, 4, 2)
    widened = Surroundings(slice(1, 2))(patches)
    assert widened[0, ..., 2].tolist() == [[6, 7, 9, 10]] * 2
    assert torch.equal(widened[..., :2], patches)


def test_a_defect_that_clean_parts_seem_to_have_needs_more_evidence(tiny):
    model = Locator(**tiny[1]).build(ImageSpec(64, 64), 3)
    model._is_clean = torch.tensor([0.0, 0, 1])
    logits = torch.tensor([[3.0, -7, 2], [3, -7, 2], [0, 50, 2]])
    assert model.handicaps(logits, torch.tensor([2, 2, 1])).tolist() == pytest.approx([2, -2, 0])


def test_the_strangest_patch_is_the_one_unlike_any_clean_patch():
    torch.manual_seed(0)
    scales = torch.tensor([10.0, 1.0])
    photo = torch.tensor([[15.0, 0], [0, 8], [1, 1]])
    assert strangeness([photo], [scales * torch.randn(500, 2)])[0].argmax() == 1


def test_the_locator_learns_each_patch_as_its_own_defects_class(tiny):
    torch.manual_seed(0)
    pixels, marks = 0.5 + 0.02 * torch.randn(8, 1, 64, 64), [Defects((64, 64))] * 4
    for image in pixels[4:]:
        image[:, :32, :32], image[:, 48:, 48:] = 1, 0
        marks.append(Defects((64, 64), [Defect(1, (0, 0, 32, 32)), Defect(2, (48, 48, 64, 64))]))
    images = images_from(pixels, [0] * 4 + [1] * 4, classes="abc", defects=marks, good=0)
    locator = Locator(steps=100, **tiny[1])
    model = locator.build(images.spec, 3)
    locator.fit(model, Lesson(images, images.take([]), lambda batch: batch), Context())
    pixels[0, :, 48:, 48:] = 0
    evidence = model.body(pixels[:1])[0]
    assert evidence[2] > evidence[1]


def test_a_symmetry_that_confuses_the_classes_is_dropped(tiny, tmp_path):
    stripes = 50 * np.sign(np.sin(np.arange(64) * np.pi / 4 + 0.1))
    for i in range(24):
        lines = stripes[:, None] if i % 2 else stripes
        save(
            tmp_path / f"p/{i % 2}/{i}.png",
            (texture(i, (64, 64)) + lines).clip(0, 255).astype(np.uint8),
        )

    def accuracy(symmetry):
        result = run(Probe(symmetry=symmetry, **tiny[0]), tmp_path / "p")
        return result.scores["classification"].values["accuracy"]

    assert accuracy("auto") == 1
    assert accuracy("turns") < 1


def test_both_conform(tiny):
    check_plugin(Probe(steps=3, **tiny[0]))
    check_plugin(Locator(steps=3, **tiny[1]))
    check_plugin(Locator(steps=3, keep_shape="sum", **tiny[1]))


def test_views_keep_to_the_budget_and_favour_small_classes():
    images = images_from(torch.rand(302, 1, 8, 8), [0] * 300 + [1] * 2)
    views = plan_views(images, 100, 8, 8)
    rare = [view for view in views if view.row >= 300]
    assert len(views) == 100
    assert sorted(view.turn for view in rare) == sorted([*range(8)] * 2)


def test_a_large_class_keeps_some_generated_images_when_it_is_cut():
    real = images_from(torch.rand(300, 1, 8, 8), [0] * 298 + [1] * 2)
    made = images_from(torch.rand(20, 1, 8, 8), [0] * 20, origin="generated")
    views = plan_views(real.with_rows([*real.rows, *made.rows]), 96, 8, 8)
    assert sum(view.row >= 300 for view in views) == 10


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(ValidationError, match="`epochs` does not apply"):
        Probe(epochs=3)


def test_the_locator_names_a_class_without_masks(tiny, photos):
    with pytest.raises(InputError, match="masks or boxes for 'dark', or data"):
        run(Locator(**tiny[1]), photos)


@pytest.mark.parametrize(("spot", "overview"), [(4, False), (40, True)])
def test_auto_chooses_by_the_defects_size_and_leaves_an_ordinary_recipe(
    tmp_path, monkeypatch, spot, overview
):
    monkeypatch.setattr("defaug.plan.prepare.check_plugins", lambda *_: None)  # it would download
    auto = Recipe.load("auto").set({"data.path": spotted(tmp_path / "p", 4, spot), "split.test": 0})
    assert prepare(Recipe.from_yaml(auto.to_yaml())).recipe.classifier.steps == Locator().steps
    chosen = prepare(auto).recipe
    assert chosen.classifier == Locator(overview=overview, surroundings=not overview)
    assert (chosen.data.size, chosen.data.good, chosen.adviser) == ((336, 336), "fine", None)
    assert prepare(Recipe.from_yaml(chosen.to_yaml())).recipe == chosen
