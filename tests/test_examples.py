import re
import runpy
import sys
from pathlib import Path

import pytest

from defaug import Recipe
from support import boards, defaug_cli

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_python_example_runs(photos, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(photos), "3"])
    runpy.run_path(str(ROOT / "examples/compose_in_python.py"))
    assert "Macro-F1 is" in capsys.readouterr().out


@pytest.mark.parametrize("paper", ["gear", "rawhide"])
def test_every_key_of_a_scaled_down_study_applies(paper):
    example = runpy.run_path(str(ROOT / f"examples/{paper}_paper_small.py"))
    recipes = example[f"{paper}_study"]().set(example["SMALL"]).recipes
    assert {recipe.data.size for recipe in recipes.values()} == {example["SMALL"]["data.size"]}


def test_the_manuals_plugin_runs(photos):
    exec(blocks("docs/plugins.md", "python")[0], names := {"__name__": "manual"})
    result = Recipe(data={"size": 16}, expand=[names["NoisyMean"](samples=3)]).run(photos)
    assert result.record.dataset["generated"] == 6
    result.generate(1, "more")


def test_the_manuals_recipe_is_the_same_in_yaml_and_python():
    exec(blocks("docs/recipes.md", "python")[0].partition("result =")[0], names := {})
    written = Recipe.from_yaml(blocks("docs/recipes.md", "yaml")[0])
    assert written.replace(data={}) == names["recipe"]


def test_the_plugin_reference_is_current():
    """To renew it: defaug plugins reference --distribution defaug > docs/reference.md"""
    printed = defaug_cli("plugins", "reference", "--distribution", "defaug").stdout
    assert (ROOT / "docs/reference.md").read_text("utf-8") == printed


def test_the_detector_example_trains(tmp_path, capsys):
    boards(tmp_path / "b", 6)
    runpy.run_path(str(ROOT / "examples/train_detector.py"))["main"](tmp_path / "b", 1)
    assert re.fullmatch(r"step 1: [1-9]\d* boxes, loss \d+\.\d+\n", capsys.readouterr().out)
