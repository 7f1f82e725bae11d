"""No command loses a file, ignores an option or ends in a traceback."""

import errno
import shutil
from pathlib import Path

import pytest

from defaug import Recipe, Result, load_images
from support import contents, defaug_cli, read_csv, tiny_recipe


@pytest.fixture
def run(finished, photos):
    shutil.copytree(photos, "photos")
    return shutil.copytree(finished.folder, Path("run"))


WRITERS = ["predict run photos --csv x.csv", "export run --onnx x.onnx", "recipe init --out x.yaml"]


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_is_replaced_only_on_request_and_whole(run, command, monkeypatch):
    (path := Path(command.split()[-1])).write_text("mine")
    assert "--overwrite" in defaug_cli(*command.split()).stderr

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        assert defaug_cli(*command.split(), "--overwrite").exit_code == 1
    assert (path.read_text(), list(Path().glob(".*"))) == ("mine", [])
    assert defaug_cli(*command.split(), "--overwrite").exit_code == 0
    assert path.read_bytes() != b"mine"


@pytest.mark.parametrize(
    "command",
    [
        "predict run list.csv --csv list.csv",
        "predict run list.csv --csv link.csv",
        "predict run photos --csv photos/dark/dark0.png",
        "predict run photos --csv run/split.csv",
        "predict run photos --csv photos/labels.csv",
        "data check list.csv --sheet photos/dark/dark0.png",
        "data check photos --sheet elsewhere.png",
        "recipe init photos --out list.csv",
        "recipe run run/recipe.yaml --data photos --seed 5 --out run",
        "recipe run plain.yaml --data run/split.csv --out run",
        "generate run --count 1 --out photos",
    ],
)
def test_not_even_overwrite_replaces_a_photo_or_an_input(run, command):
    defaug_cli("predict", "run", "photos", "--csv", "list.csv")
    Path("link.csv").symlink_to("list.csv")
    Path("photos/labels.csv").write_text("image,label\ndark/dark0.png,a")
    Path("plain.yaml").write_text("seed: 1")
    shutil.copy("photos/dark/dark0.png", "elsewhere.png")
    before = contents(Path())
    assert defaug_cli(*command.split(), "--overwrite").exit_code == 2
    assert contents(Path()) == before


def test_a_rerun_brings_back_what_is_missing_and_keeps_what_was_edited(photos):
    folder = tiny_recipe(expand=[]).run(photos, "out").folder
    (folder / "report.html").unlink()
    (folder / "predictions.csv").write_text("edited")
    tiny_recipe(expand=[]).run(photos, "out")
    assert (folder / "report.html").exists()
    assert (folder / "predictions.csv").read_text() == "edited"


def test_data_check_replaces_no_earlier_sheet_and_needs_no_place_to_write(photos, monkeypatch):
    for size in (32, 32, 40):
        defaug_cli("data", "check", photos, "--size", size)
    assert len(list(Path().iterdir())) == 2

    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "touch", refuse)
    outcome = defaug_cli("data", "check", photos, "--size", 48)
    assert (outcome.exit_code, "16 photos" in outcome.stdout) == (0, True)


def test_predictions_read_back_from_anywhere_and_never_become_a_folders_labels(run):
    defaug_cli("predict", "run", "photos", "--csv", "out/deep/a.csv")
    again = [p.label for p in Result(run).predict("out/deep/a.csv")]
    assert again == [row["label"] for row in read_csv(Path("out/deep/a.csv"))]
    Path("flat").mkdir()
    for number, photo in enumerate(sorted(Path("photos").glob("*/*"))):
        shutil.copy(photo, f"flat/{'ab'[number % 2]}_{number}.png")
    defaug_cli("predict", "run", "flat", "--csv", "flat/answers.csv")
    assert load_images("flat").classes == ("a", "b")


@pytest.mark.parametrize(
    ("gone", "works", "fails"),
    [
        (
            "dcgan",
            ["predict run photos", "export run --onnx m.onnx"],
            "generate run --count 1 --out g",
        ),
        ("lenet", ["generate run --count 1 --out g"], "predict run photos"),
    ],
)
def test_a_command_needs_only_the_plugins_that_it_uses(run, gone, works, fails):
    text = (run / "recipe.yaml").read_text()
    for name in (gone, "classical", "ssim"):
        text = text.replace(f"use: {name}", f"use: uninstalled-{name}")
    (run / "recipe.yaml").write_text(text)
    assert [defaug_cli(*command.split()).exit_code for command in works] == [0] * len(works)
    assert f"uninstalled-{gone}" in defaug_cli(*fails.split()).stderr


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("expand: {use: transplant, minutes: 1}", "`minutes` does not apply"),
        ("expand: {use: patch-synthesis, minutes: 1}", "`minutes` does not apply"),
        ("{classifier: lenet, online: {use: classical, copies: 9}}", "only under expand"),
        ("{classifier: {use: lenet, keep: best}, split: {val: 0}}", "needs validation parts"),
        ("split: {shots: 2, test: 0.4}", "split.shots"),
        ("{classifier: lenet, split: {folds: 3, test: 0.4}}", "split.folds"),
        ("data: {model_size: 64}", "only with `size: native`"),
        ("seed: !!bool maybe", "not valid YAML"),
        ("? [a, {b: c}]\n: 1", "not valid YAML"),
        ('reject: "a\\0b"', "null character"),
        ("reject: ~no-such-user/x", "~no-such-user"),
    ],
)
def test_an_option_that_cannot_be_used_gets_a_message(photos, recipe, message):
    Path("r.yaml").write_text(recipe)
    outcome = defaug_cli("recipe", "check", "r.yaml", "--data", photos)
    assert (outcome.exit_code, message in outcome.stderr) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        "score photos photos --metric ssim --features resnet18",
        "recipe init --set data.size=64",
        "recipe run baseline --seed 1 --set seed=2",
        "generate run --count 1 --out g --polygons",
        "generate run --count 1 --out g --class drak",
        "export run",
        "evaluate run photos --set data.device=cpu",
        "evaluate run photos --set data.good=dark",
        "recipe check baseline --set split={folds:\t3,test:\t0.4}",
        "recipe sweep baseline --set classifier.steps=7 --grid classifier.steps=1,2",
        "evaluate run photos --set data.size=64",
    ],
)
def test_a_flag_that_cannot_be_used_is_refused(run, command):
    assert defaug_cli(*command.split(" ")).exit_code == 2


def test_a_stored_run_opens_with_an_option_that_is_now_refused(photos):
    result = Recipe(data={"size": 16}, expand={"use": "patch-synthesis", "samples": 1}).run(photos)
    stored = result.folder / "recipe.yaml"
    stored.write_text(stored.read_text().replace("minutes: null", "minutes: 3"))
    assert Result(result.folder).recipe.expand[0].minutes == 3
