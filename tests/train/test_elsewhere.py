import copy
import os
import shutil

import pytest
import torch
from distributed import LocalCluster

from defaug import Batch, Generator, GeneratorModel, InputError, TrainingError, compare, load_images
from defaug.plan.prepare import prepare
from defaug.runtime.cache import cache_root
from defaug.runtime.workers import processes
from defaug.train.elsewhere import hand_out
from support import contents, defaug_cli, tiny_recipe


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler and two worker processes, which cannot see the client's cache."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        env={"DEFAUG_CACHE": str(tmp_path_factory.mktemp("workers"))},
    ) as running:
        yield running.scheduler_address


def made(folder):
    return {
        name: data
        for name, data in contents(folder).items()
        if name.endswith(("png", "safetensors", "predictions.csv"))
    }


@pytest.mark.parametrize("keep_weights", [True, False])
def test_a_cluster_gives_a_local_runs_results(
    cluster, photos, tmp_path, monkeypatch, no_fitting, keep_weights
):
    recipe = tiny_recipe(online=["classical"], device="cpu")
    recipe = recipe.set({"expand.0.per": "class", "expand.0.keep_weights": keep_weights})
    recipes = {"plain": recipe.replace(expand=[]), "gan": recipe}
    local = compare(recipes, photos, "local", repeats=2)
    monkeypatch.setenv("DEFAUG_CACHE", str(tmp_path / "empty"))
    no_fitting()
    remote = compare(recipes, photos, "remote", repeats=2, scheduler=cluster)
    assert len(made(local.folder)) > 40
    assert made(remote.folder) == made(local.folder)
    assert remote.record.differences == local.record.differences


def test_a_killed_workers_job_is_done_again(cluster, photos, tmp_path):
    attempts = tmp_path / "attempts"

    class Model(GeneratorModel):
        def fit(self, images, context):
            with attempts.open("a") as file:
                print(os.getpid(), file=file)
            if len(attempts.read_text().split()) == 1:
                os.kill(os.getpid(), 9)

        def sample(self, labels, context):
            return Batch(torch.rand(len(labels), 1, 32, 32), labels)

    class Fatal(Generator):
        name = "fatal"

        def build(self, spec, classes):
            return Model()

    recipe = tiny_recipe(expand=[Fatal(per="all", samples=2)], classifier=None)
    assert recipe.run(photos, scheduler=cluster).record.dataset["generated"] == 4
    assert len({*attempts.read_text().split(), str(os.getpid())}) == 3


def test_a_worker_with_other_code_is_refused(cluster, photos, monkeypatch):
    monkeypatch.setattr("defaug.train.elsewhere.installed_code", lambda _: "defaug 0.0.1")
    with pytest.raises(TrainingError, match=r"a worker has .* not .*0\.0\.1"):
        tiny_recipe().run(photos, scheduler=cluster)


def test_the_command_line_takes_a_scheduler(cluster, photos, tmp_path, no_fitting):
    (recipe := tmp_path / "recipe.yaml").write_text(tiny_recipe(seed=3).on(photos).to_yaml())
    no_fitting()
    assert defaug_cli("recipe", "run", recipe, "--scheduler", cluster).exit_code == 0


def test_a_bad_address_is_bad_input(photos):
    with pytest.raises(InputError, match="--scheduler nonsense://"):
        tiny_recipe().run(photos, scheduler="nonsense://")


def test_local_processes_fit_as_they_would_on_several_gpus(photos, no_fitting):
    recipe = tiny_recipe().on(photos).set({"expand.0.per": "class"})
    no_fitting()
    with processes(2) as workers:
        hand_out([prepare(recipe)], workers)
    assert len(recipe.run().record.generators) == 2


def test_another_process_gets_only_the_rows_own_pixels(photos):
    whole = load_images(photos)
    some = whole.take([3, 3, 9])
    sent = copy.deepcopy(some)
    assert len({id(row.pixels.carried) for row in sent.rows}) == 2
    expected = some.batch().pixels
    for folder in (photos, cache_root()):
        shutil.rmtree(folder)
    assert torch.equal(sent.batch().pixels, expected)
