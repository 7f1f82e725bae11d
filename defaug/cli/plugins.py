"""`defaug plugins ...`"""

import json
from pathlib import Path

import click

from defaug.cli.shared import settings_option
from defaug.errors import InputError, suggest
from defaug.options import validated
from defaug.recipe.overrides import parse_settings
from defaug.registry import KINDS, registry


@click.group()
def plugins() -> None:
    """Generators, augmenters, classifiers and metrics."""


@plugins.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def list_(as_json: bool) -> None:
    """List the installed plugins."""
    entries = registry().components()
    if as_json:
        rows = [
            {"kind": e.value.kind, "name": e.name, "distribution": e.distribution} for e in entries
        ]
        click.echo(json.dumps(rows, indent=1))
    for entry in () if as_json else entries:
        click.echo(
            f"{entry.value.kind:<11} {entry.name:<17} {entry.distribution:<8} {entry.summary}"
        )
    for distribution, cause in registry().broken.items():
        click.echo(f"{distribution} failed to load: {cause}", err=True)


@plugins.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a plugin's options and their defaults."""
    from defaug.recipe.reference import option_rows

    entry = registry().find("plugin", name)
    click.echo(f"{name}: {entry.value.kind} from {entry.distribution}\n{entry.summary}\n")
    formatter = click.HelpFormatter()
    formatter.write_dl(
        [(f"{key}: {default}", text) for key, default, text in option_rows(entry.value)]
    )
    click.echo(formatter.getvalue(), nl=False)


@plugins.command()
@click.option("--distribution", help="Only this package's plugins.")
def reference(distribution: str | None) -> None:
    """Print every plugin's options as Markdown."""
    from defaug.recipe.reference import reference_page

    entries = registry().components()
    known = {entry.distribution for entry in entries}
    if distribution is not None and distribution not in known:
        raise InputError(
            f"--distribution: '{distribution}' has no plugin. {suggest(distribution, known)}"
        )
    click.echo(reference_page(e for e in entries if distribution in (None, e.distribution)))


@plugins.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), default="generator", show_default=True)
def new(name: str, kind: str) -> None:
    """Write an installable package, in a folder NAME, with a working plugin and its test."""
    from defaug.scaffold import write_package

    folder = write_package(name, kind, Path())
    click.echo(f"Wrote {folder}. Next:\n  pip install -e ./{folder}\n  defaug plugins check {name}")


@plugins.command()
@click.argument("name")
@settings_option
def check(name: str, settings: tuple[str, ...]) -> None:
    """Check shapes, ranges, grey and colour, seeding, saving and loading, with a few steps."""
    chosen = registry().component(name)
    brief = {"steps": 3} if "steps" in chosen.model_fields else {}
    plugin = validated(chosen, brief | parse_settings(settings), name)
    from defaug.testing import check_plugin

    check_plugin(plugin)
    click.echo(f"{name} conforms.")
