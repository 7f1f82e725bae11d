import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from filelock import FileLock

from defaug import (
    Augmenter,
    Batch,
    Context,
    Generator,
    GeneratorModel,
    InputError,
    Recipe,
    Result,
    TrainingError,
    load_images,
)
from defaug.plan.prepare import prepare
from defaug.synthesize.draw import keeping_defects
from defaug.train.estimate import foreseen, training_seconds
from support import class_folders, contents, read_csv, save, texture, tiny_recipe


def products(result):
    kept = ("dataset/dark", "dataset/light", "models")
    return {name: data for name, data in contents(result.folder).items() if name.startswith(kept)}


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("DEFAUG_CACHE", str(tmp_path / "other-cache"))


def test_a_run_writes_its_folder(finished):
    names = {path.name for path in finished.folder.iterdir()}
    assert {"recipe.yaml", "split.csv", "dataset", "models", "results.json", "report.html"} <= names
    assert list(read_csv(finished.folder / "split.csv")[0]) == ["image", "label", "group", "split"]


def test_the_classifier_learns_what_holds_on_unseen_parts(tmp_path):
    result = tiny_recipe(expand=[]).run(class_folders(tmp_path / "p", 30))
    assert result.scores["classification"].values["accuracy"] > 0.9


def test_replacing_the_held_out_photos_changes_no_image_and_no_weight(photos, fresh_cache):
    first = tiny_recipe().run(photos, "first")
    held = [row["image"] for row in read_csv(first.folder / "split.csv") if row["split"] != "train"]
    for seed, path in enumerate(held):
        colour = np.dstack([texture(500 + 3 * seed + c, (60, 90)) for c in range(3)])
        save(photos / path, colour.astype(np.uint16) << 8)
    fresh_cache()
    second = tiny_recipe().run(photos, "second")
    assert len(held) >= 4
    assert products(first) == products(second)
    assert first.record.classifier.fit.curves != second.record.classifier.fit.curves


def test_replacing_a_training_photo_or_the_seed_changes_the_weights(photos):
    first = tiny_recipe().run(photos, "first")
    reseeded = tiny_recipe(seed=1).run(photos, "reseeded")
    trained = next(
        r["image"] for r in read_csv(first.folder / "split.csv") if r["split"] == "train"
    )
    save(photos / trained, texture(500))
    weights = "models/classifier/weights.safetensors"
    runs = (first, reseeded, tiny_recipe().run(photos, "changed"))
    assert len({products(run)[weights] for run in runs}) == 3


def test_a_run_leaves_the_sources_and_the_callers_randomness_alone(photos):
    before, state = contents(photos), torch.get_rng_state()
    tiny_recipe().run(load_images(photos, size=(32, 48)), "out")
    assert contents(photos) == before
    assert torch.equal(torch.get_rng_state(), state)
    assert Result("out").recipe.data.size == (32, 48)


def test_ten_photos_become_200_then_100_then_500(tmp_path):
    gan = {"use": "dcgan", "steps": 2, "width": 8, "samples": 90, "per": "class"}
    stages = [{"use": "oversample", "to": 200}, gan, {"use": "classical", "copies": 4}]
    recipe = Recipe(data={"size": 16}, split={"val": 0, "test": 0}, expand=stages)
    result = recipe.run(class_folders(tmp_path / "p", 10, ["only"]))
    rows = read_csv(result.folder / "dataset/manifest.csv")
    assert Counter(row["origin"] for row in rows) == {
        "real": 10,
        "generated": 90,
        "transformed": 400,
    }
    real = {row["sources"] for row in rows if row["origin"] == "real"}
    assert all(set(r["sources"].split(";")) == real for r in rows if r["origin"] == "generated")
    assert len(foreseen(prepare(result.recipe))[0]) == 500


def test_one_model_for_each_photo_descends_from_that_photo_alone(photos):
    recipe = tiny_recipe(classifier=None).set(
        {"expand.0.per": "image", "expand.0.keep_weights": False}
    )
    result = recipe.run(photos)
    assert [(len(m.sources), m.folder) for m in result.record.generators] == [(1, None)] * len(
        result.record.generators
    )
    assert len(result.record.generators) == sum(
        min(4, c.photos) for c in result.record.sides["train"].values()
    )


def test_an_unchanged_recipe_refits_and_decodes_nothing(photos, no_fitting):
    first = tiny_recipe().run(photos, "first")
    no_fitting(decoding=True)
    assert products(first.recipe.run(out="second")) == products(first)


def test_more_samples_refit_no_generator_and_keep_the_first_ones(photos, no_fitting):
    recipe = tiny_recipe(classifier=None)
    few = recipe.run(photos)
    no_fitting()
    many = recipe.set({"expand.0.samples": 20}).run(photos)
    assert {name for name in products(few) if "dcgan" in name} < products(many).keys()


def test_struck_images_and_their_transforms_go_without_a_refit(photos, tmp_path, no_fitting):
    recipe = tiny_recipe(classifier=None)
    first = products(recipe.run(photos))
    struck = next(name for name in first if "dcgan-" in name)
    (tmp_path / "bad.txt").write_text(f"# blurred\n{struck.rpartition('/')[2]}\n")
    no_fitting()
    second = products(recipe.replace(reject=tmp_path / "bad.txt").run(photos))
    assert struck not in second
    assert second.items() < first.items()
    assert len(first) - len(second) == 2
    (tmp_path / "bad.txt").write_text("dcgan-0123456789.synthetic.png")
    with pytest.raises(InputError, match="does not make"):
        recipe.replace(reject=tmp_path / "bad.txt").run(photos)


@pytest.mark.parametrize("victim", ["dcgan", "lenet"])
def test_an_interrupted_run_resumes_to_the_same_result(photos, monkeypatch, fresh_cache, victim):
    recipe = tiny_recipe(device="cpu").set({"expand.0.steps": 32})
    unbroken = recipe.run(photos, "unbroken")
    fresh_cache()
    monkeypatch.setattr("defaug.runtime.context.CHECKPOINT_SECONDS", 0)
    steps, done = Context.steps, []

    def interrupted(self, total, state):
        for step in steps(self, total, state):
            if self.label == victim:
                done.append(step)
                if len(done) == 28:
                    raise KeyboardInterrupt
            yield step

    monkeypatch.setattr(Context, "steps", interrupted)
    with pytest.raises(KeyboardInterrupt):
        recipe.run(photos, "resumed")
    assert products(recipe.run(photos, "resumed")) == products(unbroken)
    assert done[28] == 27


def test_a_different_run_replaces_a_folder_only_on_request_and_spares_the_users_files(photos):
    first = tiny_recipe().run(photos, "out")
    (first.folder / "dataset/dark/notes.txt").write_text("mine")
    before = contents(first.folder)
    other = Recipe(data={"size": 16})
    with pytest.raises(InputError, match="--overwrite"):
        other.run(photos, "out")
    assert contents(first.folder) == before
    other.run(photos, "out", overwrite=True)
    assert (first.folder / "dataset/dark/notes.txt").exists()
    assert not (first.folder / "models").exists()
    with pytest.raises(InputError, match="holds a run"):
        tiny_recipe().run(photos).generate(1, "out", overwrite=True)


def test_no_run_writes_over_photos(photos):
    with pytest.raises(InputError, match="did not write"):
        Recipe().run(photos, photos, overwrite=True)
    result = Recipe().run(photos, "out")
    with pytest.raises(InputError, match="being read"):
        Recipe(seed=1).run(result.folder / "dataset", "out", overwrite=True)


def test_a_folder_in_use_is_refused(photos, tmp_path):
    (tmp_path / "out").mkdir()
    with FileLock(tmp_path / "out/.defaug-lock"), pytest.raises(InputError, match="another defaug"):
        Recipe().run(photos, tmp_path / "out")


def test_outputs_inside_the_input_are_never_read_back(photos):
    result = tiny_recipe().run(photos, photos / "runs" / "first")
    result.generate(2, photos / "dark" / "more")
    again = load_images(photos)
    assert (len(again), again.classes) == (16, ("dark", "light"))


def test_a_moved_folder_works_without_its_cache(finished, photos, tmp_path):
    moved = Result(shutil.copytree(finished.folder, tmp_path / "moved"))
    assert len(list(moved.predict(photos))) == 16


@pytest.mark.parametrize("count", [1, 2])
def test_tiny_classes_train_and_what_cannot_be_measured_says_so(tmp_path, count):
    recipe = tiny_recipe(metrics=["ssim"]).set(
        {"expand.0.batch_size": 32, "classifier.batch_size": 32}
    )
    result = recipe.run(class_folders(tmp_path / "p", count))
    assert (result.scores["classification"].values["macro_f1"] is None) == (count == 1)


def test_a_metric_whose_needs_are_unmet_stops_the_run_before_training(photos, no_fitting):
    no_fitting()
    with pytest.raises(InputError, match=r"metrics\.1 \(fid\).*gone\.pth"):
        tiny_recipe(metrics=[{"use": "fid", "weights": "gone.pth"}]).run(photos, "out")


def test_blank_images_are_never_published(photos, tmp_path):
    class Grey(GeneratorModel):
        def fit(self, images, context):
            self.shape = images.spec.shape

        def sample(self, labels, context):
            return Batch(torch.full((len(labels), 1, 32, 32), 0.5), labels)

    class Blank(Generator):
        name = "blank"

        def build(self, spec, classes):
            return Grey()

    with pytest.raises(TrainingError, match="blank images"):
        tiny_recipe(expand=[Blank()]).run(photos, tmp_path / "out")
    assert not list((tmp_path / "out").rglob("*.png"))


def test_editing_a_class_in_a_script_never_returns_its_old_result(photos):
    def brightest(gain):
        class Dim(Augmenter):
            name = "dim"

            def build(self, spec):
                return lambda batch: replace(batch, pixels=batch.pixels * gain)

        made = Recipe(expand=[Dim()]).run(photos).dataset.where(lambda row: row.origin != "real")
        return made.batch().pixels.max()

    assert brightest(0.2) < 0.5 * brightest(0.9)


def test_a_sample_that_lost_its_defect_is_drawn_again_or_left_as_it_was():
    masks = torch.zeros(64, 1, 4, 4)
    masks[:, 0, 0, 0] = 1
    batch = Batch(torch.zeros(64, 1, 4, 4), torch.zeros(64), masks)

    def lossy(chance):
        def transform(batch):
            kept = torch.rand(64, 1, 1, 1) >= chance
            return replace(batch, pixels=batch.pixels + 1, masks=batch.masks * kept)

        return keeping_defects(transform)(batch)

    torch.manual_seed(0)
    assert torch.equal(lossy(0.3).masks, masks)
    assert lossy(0.3).pixels.min() == 1
    assert torch.equal(lossy(1).pixels, batch.pixels)


def test_the_estimate_counts_only_what_is_left_to_fit(photos):
    recipe = tiny_recipe(classifier=None).on(photos)
    assert training_seconds([prepare(recipe)]) > 0
    recipe.run()
    assert training_seconds([prepare(recipe)]) == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("gan", ["dcgan", "wgan-gp", "resb-ham-dcgan"])
def test_a_cuda_run_repeats_and_its_model_works_on_a_cpu(photos, fresh_cache, gan):
    recipe = tiny_recipe(device="cuda").set({"expand.0.use": gan})
    first = recipe.run(photos, "first")
    fresh_cache()
    assert products(recipe.run(photos, "second")) == products(first)
    assert len(list(first.predict(photos, device="cpu"))) == 16
