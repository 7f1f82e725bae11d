"""`defaug recipe ...`"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from defaug.cli.shared import (
    PATH,
    changes,
    data_option,
    data_options,
    overwrite_option,
    placing,
    run_options,
    settings_option,
    show,
    show_written,
)
from defaug.documents import parse_yaml
from defaug.errors import InputError
from defaug.registry import registry
from defaug.runs.files import refuse_to_replace, replacing
from defaug.workflow.api import Recipe, Result
from defaug.workflow.design import REPEATS

if TYPE_CHECKING:
    from defaug.workflow.study_result import StudyResult


@click.group()
def recipe() -> None:
    """Run, compare and write recipes. A RECIPE is a YAML file or a built-in name."""


@recipe.command()
@click.argument("source", metavar="RECIPE")
@run_options
def run(source: str, **flags: Any) -> None:
    """Expand the photos, train the classifier and score it."""
    where = placing(flags)
    chosen = Recipe.load(source).set(changes(**flags))
    from defaug.report.summary import run_summary
    from defaug.workflow import run as running

    result = Result(running.run(chosen, name=Path(source).stem, **where))
    show(run_summary(result.record))
    show_written(result.folder)


@recipe.command()
@click.argument("sources", metavar="RECIPE...", nargs=-1, required=True)
@run_options
@click.option("--repeats", default=REPEATS, show_default=True, help="How many splits to run.")
def compare(sources: tuple[str, ...], repeats: int, **flags: Any) -> None:
    """Say whether each recipe beats the first, or whether one recipe's generator helps."""
    from defaug.workflow.design import Study

    where = placing(flags)
    names = [Path(source).stem for source in sources]
    if len(set(names)) < len(names):
        names = list(sources)
    if len(set(names)) < len(names):
        raise InputError("a recipe is given twice.")
    loaded = dict(zip(names, map(Recipe.load, sources), strict=True))
    recipes = Study(loaded).set(changes(**flags)).recipes
    from defaug.workflow import compare as comparing

    _finish(comparing.compare(recipes, repeats=repeats, **where))


@recipe.command()
@click.argument("source", metavar="RECIPE")
@click.option("--grid", multiple=True, required=True, metavar="KEY=A,B", help="Repeatable.")
@run_options
@click.option("--repeats", default=1, show_default=True, help="How many splits to run.")
def sweep(source: str, grid: tuple[str, ...], repeats: int, **flags: Any) -> None:
    """Try every combination of some options on the validation photos."""
    where = placing(flags)
    chosen = Recipe.load(source).set(fixed := changes(**flags))
    axes: dict[str, Any] = {}
    for axis in grid:
        key, _, values = axis.partition("=")
        if not values:
            raise InputError(f"--grid {axis}: write KEY=A,B, such as classifier.batch_size=8,16.")
        if key.strip() in (*axes, *fixed):
            raise InputError(f"--grid {key}: is given twice. List all its values in one.")
        axes[key.strip()] = parse_yaml(f"[{values}]", f"--grid {key}")
    from defaug.workflow import sweep as sweeping

    _finish(sweeping.sweep(chosen, axes, repeats=repeats, **where))


@recipe.command()
@click.argument("name")
@run_options
@click.option("--repeats", type=int, help="How many splits to run.")
def study(name: str, repeats: int | None, **flags: Any) -> None:
    """Run a paper's whole study. `defaug recipe list` gives the names."""
    where = placing(flags)
    chosen = registry().study(name).set(changes(**flags))
    _finish(chosen.run(repeats=repeats, **where))


def _finish(result: StudyResult) -> None:
    from defaug.report.summary import study_summary

    show(study_summary(result.record))
    show_written(result.folder)


@recipe.command("list")
def list_() -> None:
    """List the built-in and installed recipes and studies."""
    for what, title in (("recipe", "Recipes"), ("study", "Studies")):
        click.echo(title)
        for entry in registry().entries[what]:
            click.echo(f"  {entry.name:<15} {entry.summary}")


@recipe.command("show")
@click.argument("source", metavar="RECIPE")
@settings_option
@click.option("--all", "defaults", is_flag=True, help="Include every default.")
def show_(source: str, settings: tuple[str, ...], defaults: bool) -> None:
    """Print a recipe as YAML."""
    click.echo(
        Recipe.load(source).set(changes(settings, None)).to_yaml(defaults=defaults), nl=False
    )


@recipe.command()
@click.argument("path", required=False)
@click.option("--out", type=PATH, default="recipe.yaml", show_default=True, help="A new file.")
@settings_option
@overwrite_option
def init(path: str | None, out: Path, settings: tuple[str, ...], overwrite: bool) -> None:
    """Write a commented recipe that fits the photos at PATH."""
    from defaug.recipe.starter import starter_recipe

    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out {out}: the file's name must end in .yaml.")
    if settings and not path:
        raise InputError("--set: says how to read the photos, so give their PATH too.")
    refuse_to_replace(out, overwrite, [Path(path or ""), Path(path or "", "data.yaml")])
    photos = None
    if path:
        from defaug.data.load import load

        photos = load(data_options(path, settings))
    with replacing(out) as draft:
        draft.write_text(starter_recipe(photos, out.absolute().parent), "utf-8")
    click.echo(f"Wrote {out}. Run it with: defaug recipe run {out}")


@recipe.command()
@click.argument("source", metavar="RECIPE")
@data_option
@settings_option
@click.option("--time", "timed", is_flag=True, help="Also time a few steps, to foresee the run.")
def check(source: str, data: str | None, settings: tuple[str, ...], timed: bool) -> None:
    """Find what would stop a run, without training."""
    chosen = Recipe.load(source).set(changes(settings, data))
    chosen.refuse_ignored()
    if chosen.data.path is None and not timed:
        click.echo("The recipe is valid. Pass --data to check it against photos too.")
        return
    from defaug.plan.prepare import prepare
    from defaug.train.estimate import announce, foreseen, training_seconds
    from defaug.workflow.run import describe

    plan = prepare(chosen)
    size = len(foreseen(plan)[0])
    click.echo(
        f"{describe(plan)}\nThe recipe is valid, and its training set will have {size:,} images."
    )
    if timed:
        click.echo(announce(training_seconds([plan])))


@recipe.command()
def schema() -> None:
    """Print the JSON Schema of recipe files, for an editor's completion."""
    from defaug.recipe.schema import recipe_schema

    click.echo(json.dumps(recipe_schema(), indent=1))
