import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from defaug import Recipe, Result
from defaug.runtime.cache import cache_root
from support import defaug_cli, tiny_recipe


@pytest.fixture
def recipe_file(photos):
    Path("tiny.yaml").write_text(tiny_recipe().on(photos).to_yaml(defaults=False))
    return "tiny.yaml"


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "plugins list",
        "plugins show dcgan",
        "recipe list",
        "recipe schema",
        "recipe show quickstart",
    ],
)
def test_help_and_listings_import_nothing_heavy(arguments):
    code = (
        "import sys; from defaug.cli import main; main(standalone_mode=False);"
        "sys.exit(len({'torch', 'numpy'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments.split()], capture_output=True)
    assert (done.returncode, bool(done.stdout)) == (0, True)


def test_plugins_list_as_json():
    listed = json.loads(defaug_cli("plugins", "list", "--json").stdout)
    assert {"kind": "generator", "name": "resb-ham-dcgan", "distribution": "defaug"} in listed


def test_quickstart_runs_without_data_and_ends_with_a_table_and_paths():
    settings = [
        "--set",
        "expand.1.steps=2",
        "--set",
        "classifier.steps=2",
        "--set",
        "expand.1.samples=5",
    ]
    outcome = defaug_cli("recipe", "run", "quickstart", "--out", "out", "--seed", 3, *settings)
    assert "macro f1" in outcome.stdout
    assert str(Path("out/report.html").absolute()) in outcome.stdout
    result = Result("out")
    assert (result.recipe.seed, list(result.scores)) == (3, ["classification", "is", "fid", "ssim"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recipe run quikstart", "Did you mean 'quickstart'"),
        ("recipe run gone.yaml", "gone.yaml"),
        ("recipe run baseline", "--data"),
        ("recipe run tiny.yaml --data nowhere", "nowhere: no such file"),
        ("recipe run tiny.yaml --set split.tset=0", "Did you mean 'test'"),
        ("recipe run tiny.yaml --set split", "KEY=VALUE"),
        ("recipe run tiny.yaml --set data.good=Light", "Did you mean 'light'"),
        ("recipe run tiny.yaml --set escape_rate=0.1", "data.good"),
        ("recipe run tiny.yaml --device tpu", "no 'tpu'"),
        ("recipe sweep tiny.yaml --grid classifier.step=1,2", "Did you mean 'steps'"),
        ("recipe init --out tiny.yaml", "already exists"),
        ("plugins show lenett", "Did you mean 'lenet'"),
        ("predict . x.png", "not a finished run"),
    ],
)
def test_bad_input_exits_with_2_before_training(recipe_file, no_fitting, arguments, message):
    no_fitting()
    outcome = defaug_cli(*arguments.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert not Path("runs").exists()


def test_init_writes_a_recipe_that_fits_the_photos(photos):
    (photos / "light").rename(photos / "Part_OK")
    defaug_cli("recipe", "init", photos)
    recipe = Recipe.load("recipe.yaml")
    assert (recipe.data.path, recipe.data.good, recipe.split.test) == (photos, "Part_OK", 0.3)
    outcome = defaug_cli("recipe", "check", "recipe.yaml", "--set", "classifier.pretrained=false")
    trained = int(re.search(r"train (\d+) photos", outcome.stdout)[1])
    assert f"will have {200 + trained} images" in outcome.stdout


def test_data_check_counts_lists_faults_and_draws(photos):
    shutil.copy(photos / "dark/dark0.png", photos / "dark/twin.png")
    findings = json.loads(defaug_cli("data", "check", photos, "--json").stdout)
    assert findings["classes"]["dark"] == {"images": 9, "groups": 8, "masks": 0}
    assert len(findings["duplicates"]) == 1
    assert Image.open(findings["contact_sheet"]).width > 1000
    (photos / "dark/bad.png").touch()
    shutil.copy(photos / "dark/dark1.png", photos / "light/twin.png")
    outcome = defaug_cli("data", "check", photos)
    assert outcome.exit_code == 2
    assert "Broken files: 1" in outcome.stdout
    assert "Label conflicts: 1" in outcome.stdout


def test_score_compares_any_two_folders(photos):
    def ssim(real, synthetic):
        outcome = defaug_cli("score", real, synthetic, "--metric", "ssim", "--json")
        return json.loads(outcome.stdout)["ssim"]["values"]["ssim"]

    assert ssim(photos, photos) == pytest.approx(1, abs=1e-4)
    assert ssim(photos / "dark", photos / "light") < 0.3


def test_compare_and_sweep_run_from_the_shell(recipe_file):
    shutil.copy(recipe_file, "same.yaml")
    defaug_cli("recipe", "compare", recipe_file, "same.yaml", "--out", "c", "--repeats", 2)
    assert json.loads(Path("c/results.json").read_text())["verdicts"] == {"same": "cannot tell"}
    outcome = defaug_cli("recipe", "sweep", recipe_file, "--grid", "expand.1.noise=0,1e-2")
    assert "expand.1.noise=0.01" in outcome.stdout


def test_pruning_takes_only_old_entries_and_nothing_of_the_users(recipe_file):
    defaug_cli("recipe", "run", recipe_file)
    (mine := cache_root() / "photos" / "holiday").mkdir()
    assert "fits" in defaug_cli("cache", "--prune").stdout
    assert "fits" not in defaug_cli("cache", "--prune", 0).stdout
    assert mine.exists()


def test_running_out_of_memory_names_the_option_to_lower(recipe_file):
    outcome = defaug_cli(
        "recipe", "run", recipe_file, "--set", f"expand.0.latent={10**15}", "--device", "cpu"
    )
    assert outcome.exit_code == 1
    assert "Lower its batch_size" in outcome.stderr
