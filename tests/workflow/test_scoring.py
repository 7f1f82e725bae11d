"""Whether a run's score can be believed."""

import json
import shutil
from collections import Counter

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from defaug import InputError, Recipe
from defaug.plan.prepare import prepare
from defaug_plugins import Probe
from support import boards, class_folders, defaug_cli, read_csv, save, texture, tiny_recipe


@pytest.fixture
def auto(tiny_weights):
    probe = Probe(model="test_vit", weights=tiny_weights / "test_vit", steps=5, symmetry="none")
    return Recipe.load("auto").replace(classifier=probe).set({"data.size": 32})


def test_with_few_parts_auto_tests_every_photo_and_ships_a_model_of_all(auto, photos, monkeypatch):
    trained_on, fit = [], Probe.fit

    def watched(self, model, lesson, context):
        trained_on.append({row.name for row in (*lesson.train.rows, *lesson.validation.rows)})
        fit(self, model, lesson, context)

    monkeypatch.setattr(Probe, "fit", watched)
    result = auto.run(photos)
    every = {str(path) for path in photos.glob("*/*")}
    *folds, final = trained_on
    assert final == every
    assert Counter(name for fold in folds for name in every - fold) == Counter(every)
    assert {row["image"] for row in read_csv(result.folder / "predictions.csv")} == every
    low, high = result.record.interval
    assert low < result.scores["classification"].values["macro_f1"] <= high
    assert "cross-validated" in repr(result)
    assert len(prepare(result.recipe).folds) == result.record.folds == 5


@pytest.mark.parametrize("change", [{"split.test": 0.3}, {"split.shots": 2}, {"split.folds": 0}])
def test_a_split_that_the_user_asks_for_is_not_replaced(auto, photos, change):
    plan = prepare(auto.on(photos).set(change))
    assert (plan.folds, bool(plan.sides.test.rows)) == ((), True)


def test_with_enough_parts_auto_keeps_one_test(auto, tmp_path):
    assert not prepare(auto.on(class_folders(tmp_path / "p", 140, size=(24, 24)))).folds


def test_meaningless_labels_score_at_chance_despite_flipped_copies(auto, tmp_path):
    for part in range(24):
        for turn in range(4):
            path = tmp_path / f"p/{'ab'[part % 2]}/{(37 * (4 * part + turn)) % 96}.jpg"
            save(path, np.rot90(texture(part, level=40 + 7 * part), turn))
    assert auto.run(tmp_path / "p").scores["classification"].values["macro_f1"] < 0.72


@pytest.mark.parametrize(
    ("change", "is_held_back"),
    [
        ({}, False),
        ({"classifier.keep": "best"}, True),
        ({"classifier.minutes": 1}, True),
        ({"escape_rate": 0.1, "data.good": "light"}, True),
        ({"split.val": 0.2}, True),
        ({"classifier": None}, True),
    ],
)
def test_photos_go_to_validation_only_if_they_are_used_there(photos, change, is_held_back):
    recipe = tiny_recipe(split={}, expand=[]).on(photos)
    plan = prepare(recipe.set(change))
    assert bool(plan.sides.val.rows) == is_held_back
    assert plan.sides.test.key == prepare(recipe).sides.test.key or "data.good" in change


@pytest.mark.parametrize("split", [{"val": 0.3, "test": 0.4}, {"folds": 3}])
def test_one_rule_gives_the_score_the_counts_the_matrix_and_the_mistakes(tmp_path, split):
    for seed in range(60):
        level = 110 + 12 * (seed % 2) + 3 * (seed % 7)
        save(tmp_path / f"p/{('crack', 'good')[seed % 2]}/{seed}.png", texture(seed, level=level))
    result = tiny_recipe(expand=[], split=split, escape_rate=0.01).run(tmp_path / "p")
    rows = read_csv(result.folder / "predictions.csv")
    counts, point = (
        Counter((r["truth"], r["predicted"]) for r in rows),
        result.record.operating_point,
    )
    matrix = [[counts[truth, given] for given in ("crack", "good")] for truth in ("crack", "good")]
    assert any((float(r["good"]) > 0.5) != (r["predicted"] == "good") for r in rows)
    assert result.scores["classification"].details["confusion"] == matrix
    assert (point.missed.count, point.false_rejects.count) == (matrix[0][1], matrix[1][0])
    assert repr(result).startswith(f"Missed {matrix[0][1]} of {sum(matrix[0])} defective parts")
    assert result.report.read_text("utf-8").count("good taken for crack") == bool(matrix[1][0])
    if "folds" not in split:
        labels = [p.label for p in result.predict([row["image"] for row in rows])]
        assert labels == [row["predicted"] for row in rows]


def test_the_good_class_is_printed_and_stored_in_the_run_and_in_onnx(tmp_path):
    result = tiny_recipe(expand=[]).run(class_folders(tmp_path / "p", classes=("dent", "OK")))
    result.export("m.onnx")
    facts = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert (
        json.loads(facts["classes"])[json.loads(facts["good"])] == result.recipe.data.good == "OK"
    )
    assert "The good class is 'OK'" in repr(result)


def test_parts_are_called_unseen_only_if_the_user_named_them(photos):
    guessed = tiny_recipe(expand=[]).run(photos)
    again = tiny_recipe(expand=[]).run(guessed.folder / "split.csv")
    named = tiny_recipe(expand=[]).set({"data.group_pattern": r"\w+\d"}).run(photos)
    for result, is_named in ((guessed, False), (again, False), (named, True)):
        page = result.report.read_text("utf-8")
        assert ("unseen part" in repr(result), "unseen part" in page) == (is_named, is_named)
        assert ("most alike test and training" in page) != is_named


def test_the_report_shows_a_part_that_was_missed_first(tmp_path):
    class_folders(tmp_path / "p/train")
    save(tmp_path / "p/test/dark/new.png", texture(50, level=70))
    save(tmp_path / "p/test/dark/again.png", np.roll(texture(3, level=70), 5, 1))
    result = tiny_recipe(expand=[]).set({"data.find_parts": False}).run(tmp_path / "p")
    first = result.report.read_text("utf-8").split('class="gallery two"')[1]
    assert "test/dark/again.png" in first
    assert "train/dark/dark3.png" in first


def test_evaluate_sets_aside_training_photos_and_their_copies_with_the_sources_gone(tmp_path):
    old = class_folders(tmp_path / "old", classes=("dent", "good"))
    result = tiny_recipe(expand=[], split={"test": 0}).run(old)
    new = tmp_path / "new"
    for seed in range(6):
        save(
            new / f"{('dent', 'OK')[seed % 2]}/{seed}.png",
            texture(50 + seed, level=70 + 60 * (seed % 2)),
        )
    save(new / "dent/looks_good.png", texture(60, level=130))
    shutil.copy(old / "dent/dent0.png", new / "dent/renamed.png")
    Image.open(old / "dent/dent1.png").rotate(90).save(new / "dent/turned.jpg")
    save(new / "dent/shifted.png", np.roll(texture(2, level=70), 4, 0))
    save(new / "dent/dcgan-0123456789.synthetic.png", texture(61))
    shutil.rmtree(old)
    found = result.evaluate(new)
    aside = {name.rpartition("/")[2].partition(".")[0] for name in found.set_aside}
    assert aside == {"renamed", "turned", "shifted", "dcgan-0123456789"}
    assert found.mistakes == {str(new / "dent/looks_good.png"): ("dent", "good")}
    printed = defaug_cli("evaluate", result.folder, new).stdout
    assert printed.startswith("Missed 1 of 4 defective parts, and rejected 0 of 3 good parts.")
    with pytest.raises(InputError, match="all 16 photos were set aside"):
        result.evaluate(result.folder / "dataset")


def test_evaluate_on_a_runs_own_photos_gives_its_test_score(finished):
    found = finished.evaluate(finished.recipe.data.path)
    assert found.score.details == finished.scores["classification"].details


def test_evaluate_says_whether_one_model_beats_another_on_photos_that_neither_saw(tmp_path):
    everything = class_folders(tmp_path / "all", 30)
    blind = tiny_recipe(expand=[], split={"test": 0}).set({"classifier.learning_rate": 1e-9})
    yesterday = blind.run(class_folders(tmp_path / "few", 3))
    today = tiny_recipe(expand=[], split={"test": 0}).run(class_folders(tmp_path / "more", 8))
    found = today.evaluate(everything, against=yesterday)
    assert (len(found.set_aside), found.difference.verdict) == (16, "helped")
    assert len(yesterday.evaluate(everything, against=today).set_aside) == 16


def test_a_model_of_crops_is_scored_on_whole_frames_as_predict_judges_them(tmp_path):
    boards(tmp_path / "b", 18)
    result = tiny_recipe(data={"crop": 24}, expand=[]).run(tmp_path / "b")
    rows = read_csv(result.folder / "predictions.csv")
    tested = [r["image"] for r in read_csv(result.folder / "split.csv") if r["split"] == "test"]
    assert sorted(row["image"] for row in rows) == sorted(tested)
    for row, found in zip(rows, result.predict([row["image"] for row in rows]), strict=True):
        assert found.label == row["predicted"]
        assert found.scores["good"] == pytest.approx(float(row["good"]), abs=1e-4)


def test_evaluate_keeps_a_new_photo_with_an_old_name(tmp_path):
    result = tiny_recipe(expand=[]).run(class_folders(tmp_path / "old"))
    for seed, path in enumerate(sorted(tmp_path.glob("old/*/*"))):
        save(tmp_path / "new" / path.relative_to(tmp_path / "old"), texture(400 + seed))
    assert not result.evaluate(tmp_path / "new").set_aside


def test_evaluate_knows_a_named_part_although_other_photos_have_no_name(photos, tmp_path):
    recipe = tiny_recipe(expand=[], split={"test": 0}).set({"data.group_pattern": r"[a-z]+\d"})
    for seed, name in enumerate(["dark/dark1_back", "dark/extra", "light/light9"]):
        save(tmp_path / f"new/{name}.png", texture(400 + seed))
    found = recipe.run(photos).evaluate(tmp_path / "new")
    assert list(found.set_aside) == [str(tmp_path / "new/dark/dark1_back.png")]


def test_shots_leave_validation_parts_to_choose_a_threshold_on(photos):
    recipe = tiny_recipe(split={"shots": 2}, escape_rate=0.1).set({"data.good": "light"})
    sides = prepare(recipe.on(photos)).sides
    assert [len(side) for side in (sides.train, sides.val, sides.test)] == [4, 2, 10]
