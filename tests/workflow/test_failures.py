import multiprocessing
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file

import crashes
from defaug import Result, TrainingError
from support import class_folders, contents, tiny_recipe

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
KILLS = [("SIGKILL", kind) for kind in ["step"] * 6 + ["save"] * 7 + ["file"] * 7]
OTHERS = [("SIGINT", "step"), ("SIGINT", "save"), ("full disk", "save"), ("full disk", "file")]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Runs one command in a real process, with its own cache and output under `home`."""
    root = tmp_path_factory.mktemp("failures")
    recipe = tiny_recipe(device="cpu").on(class_folders(root / "photos"))
    recipe = recipe.set({"expand.0.steps": 10, "classifier.steps": 10, "classifier.keep": "best"})
    (root / "recipe.yaml").write_text(recipe.to_yaml())
    starter = multiprocessing.get_context("forkserver")  # which imports torch once for all
    starter.set_forkserver_preload(
        ["defaug.workflow.run", "torch._dynamo", "kornia", "sklearn.manifold"]
    )

    def run(home, *disaster):
        arguments = ["recipe", "run", str(root / "recipe.yaml"), "--out", str(home / "out")]
        tally = starter.SimpleQueue()
        process = starter.Process(
            target=crashes.run,
            args=(arguments, str(home / "cache"), *disaster),
            kwargs={"tally": tally},
        )
        process.start()
        process.join()
        return process.exitcode, None if tally.empty() else tally.get()

    return run


def products(home):
    timed = ("results.json", "report.html", ".defaug")
    files = {k: v for k, v in contents(home / "out").items() if not k.startswith(timed)}
    record = Result(home / "out").record
    return files, record.metrics, record.classifier.fit.curves, record.generators[0].fit.curves


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    code, counts = start(home := tmp_path_factory.mktemp("unbroken"))
    assert code == 0
    return counts, products(home)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(KILLS + OTHERS)))
def test_the_same_command_goes_on_to_the_same_result(start, unbroken, tmp_path, seed, case):
    (disaster, kind), (counts, expected) = case, unbroken
    number = random.Random(seed).randint(1, counts[kind])
    assert start(tmp_path, disaster, kind, number)[0] == (-9 if disaster == "SIGKILL" else 1)
    code, again = start(tmp_path)
    assert code == 0
    assert products(tmp_path) == expected
    if kind == "step":  # only the step that was under way, with its two losses, is done again
        assert again["step"] <= counts["step"] - number + 2


def test_a_checkpoint_that_is_cut_short_is_passed_over(start, unbroken, tmp_path):
    start(tmp_path, "SIGKILL", "step", 12)
    (checkpoint,) = tmp_path.rglob("checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert start(tmp_path)[0] == 0
    assert products(tmp_path) == unbroken[1]


def test_two_runs_share_a_cache_and_fit_once(start, unbroken, tmp_path):
    (tmp_path / "a/cache").mkdir(parents=True)
    (tmp_path / "b").mkdir()
    (tmp_path / "b/cache").symlink_to(tmp_path / "a/cache")
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(start, [tmp_path / "a", tmp_path / "b"]))
    assert sum(counts.get("step", 0) for _, counts in both) == unbroken[0]["step"]
    assert products(tmp_path / "a") == products(tmp_path / "b") == unbroken[1]


def test_running_out_of_memory_names_what_to_lower(photos, monkeypatch):
    monkeypatch.setattr(
        "defaug.Context.log", lambda *_, **__: torch.empty(1 << 60, dtype=torch.uint8)
    )
    with pytest.raises(TrainingError, match=r"dcgan: ran out of memory.*batch_size"):
        tiny_recipe().run(photos)


def test_a_time_budget_stops_each_fit_and_keeps_the_best_classifier(photos):
    budget = {"steps": 10**7, "minutes": 0.02}
    changes = {
        f"{slot}.{key}": v for slot in ("expand.0", "classifier") for key, v in budget.items()
    }
    record = tiny_recipe().set(changes).run(photos).record
    assert all(model.fit.stopped[0] < 10**4 for model in (record.classifier, *record.generators))
    assert sum("time budget" in note for note in record.notes) == 2
    assert len(record.classifier.fit.curves["validation_loss"]) > 1
    assert record.dataset["generated"] == 8


def test_a_fit_that_is_cut_short_goes_back_to_its_lowest_validation_loss(photos, monkeypatch):
    weights = []

    def worse_each_time(model, images):
        weights.append(model.head.weight.detach().clone())
        return torch.tensor(float(len(weights))), torch.tensor(0.0)

    monkeypatch.setattr("defaug.interfaces.training._validate", worse_each_time)
    result = (
        tiny_recipe(expand=[])
        .set({"classifier.steps": 10**7, "classifier.minutes": 0.02})
        .run(photos)
    )
    kept = load_file(result.folder / "models/classifier/weights.safetensors")["head.weight"]
    assert [torch.equal(kept, one.cpu()) for one in (weights[0], weights[-1])] == [True, False]
