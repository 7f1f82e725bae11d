"""`defaug plugins ...`"""

import json

import click

from defaug.registry import registry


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
