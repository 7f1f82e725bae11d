import json
import math

import pytest
import torch

from defaug import Batch, Generator, GeneratorModel, InputError, Recipe, Result, compare, sweep
from defaug.measure.execute import execute
from defaug.plan.prepare import prepare
from defaug.registry import registry
from defaug.train.estimate import foreseen
from defaug.workflow.compare import with_controls
from support import class_folders, read_csv, save, texture, tiny_recipe


class Static(GeneratorModel):
    def fit(self, images, context):
        pass

    def sample(self, labels, context):
        return Batch(torch.rand(len(labels), 1, 32, 32), labels)


class Noise(Generator):
    name = "noise"

    def build(self, spec, classes):
        return Static()


@pytest.fixture
def offline_baseline(monkeypatch):
    monkeypatch.setattr(registry(), "recipe", lambda name: tiny_recipe(expand=[]))


def test_recipes_share_splits_and_a_real_gain_is_found(tmp_path):
    photos = class_folders(tmp_path / "p", 40)
    blind = {"use": "classical", "brightness": [9, 10]}
    recipes = {
        "blind": tiny_recipe(expand=[], online=[blind]),
        "plain": tiny_recipe(expand=[], seed=7),
    }
    result = compare(recipes, photos, "out", repeats=4)
    assert json.loads((result.folder / "results.json").read_text())["verdicts"] == {
        "plain": "helped"
    }
    first, second = (read_csv(result.folder / "runs" / name / "split.csv") for name in recipes)
    assert first == second


def test_a_generator_of_noise_does_not_help(photos, offline_baseline):
    result = compare(tiny_recipe(expand=[Noise(samples=8)]), photos, repeats=3)
    assert result.verdicts.keys() == {"real-only", "classical-only", "baseline", "recipe"}
    assert result.verdicts["recipe"] != "helped"
    assert result.report.read_text("utf-8").count("Did the synthetic images help?") > 1


def test_shuffled_labels_score_at_chance(tmp_path):
    for seed in range(120):
        save(
            tmp_path / f"p/{'ab'[seed % 2]}/{seed}.png", texture(seed, level=70 + 60 * (seed // 60))
        )
    recipes = {"a": tiny_recipe(expand=[]), "b": tiny_recipe()}
    arms = compare(recipes, tmp_path / "p", repeats=3).record.arms
    assert all(0.25 < sum(arm.macro_f1) / 3 < 0.65 for arm in arms.values())


def test_controls_have_the_recipes_steps_and_class_shares(photos, offline_baseline):
    recipe = tiny_recipe(classifier={"use": "lenet", "epochs": 2, "batch_size": 8}).on(photos)
    recipe = recipe.replace(expand=[{"use": "oversample", "to": 50}, *recipe.expand])
    study = with_controls("mine", recipe)
    assert next(iter(study.recipes)) == "classical-only"
    sizes = {name: len(foreseen(prepare(r.on(photos)))[0]) for name, r in study.recipes.items()}
    real = sizes["real-only"]
    assert sizes == {
        "classical-only": 2 * (real + 8),
        "real-only": real,
        "repeated": real + 8,
        "baseline": real,
        "mine": 2 * (real + 8),
    }
    assert study.recipes["real-only"].classifier.steps == 2 * math.ceil(sizes["mine"] / 8)


def test_a_sweep_chooses_on_validation_photos_whatever_the_test_shows(photos):
    recipe = tiny_recipe(expand=[]).set({"classifier.schedule": "constant"})
    grid = {"classifier.learning_rate": [1e-9, 1e-3], "classifier.batch_size": [4, 8]}
    first = sweep(recipe, grid, photos)
    assert len(first.record.arms) == 4
    assert Recipe.load(first.folder / "best.yaml").classifier.learning_rate == 1e-3
    for seed, row in enumerate(prepare(recipe.on(photos)).sides.test.rows):
        save(row.photo.path, texture(700 + seed, level=240))
    second = sweep(recipe, grid, photos)
    assert [a.macro_f1 for a in second.record.arms.values()] == [
        a.macro_f1 for a in first.record.arms.values()
    ]


def test_a_fault_in_the_last_recipe_stops_a_study_before_any_training(photos, no_fitting):
    no_fitting()
    faulty = tiny_recipe(classifier={"use": "timm", "model": "resnet1"})
    with pytest.raises(InputError, match=r"second: classifier \(timm\)"):
        compare({"first": tiny_recipe(), "second": faulty}, photos)
    with pytest.raises(InputError, match=r"split\.test"):
        compare({"a": tiny_recipe(split={"test": 0}), "b": tiny_recipe()}, photos)


@pytest.mark.parametrize("change", [{"data.path": "other"}, {"seed": 3}, {"split.test": 0.4}])
def test_recipes_that_ask_for_other_photos_or_splits_are_not_compared(photos, change):
    first = tiny_recipe(expand=[], seed=1).on(photos)
    with pytest.raises(InputError, match=f"{min(change)}: is .* in a and .* in b"):
        compare({"a": first, "b": first.set(change)})


def test_what_only_a_later_recipe_says_of_the_photos_holds_for_all(photos):
    second = tiny_recipe(expand=[]).set({"data.path": photos, "data.good": "dark"})
    result = compare({"a": tiny_recipe(expand=[]), "b": second}, repeats=1)
    assert Result(result.folder / "runs/a").recipe.data.good == "dark"


def test_no_round_of_a_sweep_sees_a_test_photo_of_its_winner(tmp_path, monkeypatch):
    seen, scored = set(), []

    def watched(plan):
        sides = plan.sides
        seen.update(row.name for side in (sides.train, sides.val, sides.test) for row in side.rows)
        scored.append(frozenset(row.name for row in sides.test.rows))
        return execute(plan)

    monkeypatch.setattr("defaug.workflow.study.execute", watched)
    recipe, photos = tiny_recipe(expand=[], split={}), class_folders(tmp_path / "p", 20)
    result = sweep(recipe, {"classifier.steps": [1, 2]}, photos, repeats=3)
    best = prepare(Recipe.load(result.folder / "best.yaml"))
    assert best.sides.test.rows
    assert seen == {row.name for row in best.sides.train.rows}
    assert len(set(scored)) == 3
