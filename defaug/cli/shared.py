"""Options and output that several commands share."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from defaug.data.options import Data
from defaug.errors import InputError, suggest
from defaug.options import validated
from defaug.recipe.overrides import parse_settings

if TYPE_CHECKING:
    from defaug.report.summary import Summary

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)

settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a dotted key. Repeatable."
)
data_option = click.option("--data", metavar="PATH", help="A folder or a CSV of photos.")
device_option = click.option("--device", help="auto, cpu, cuda, cuda:N or mps.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier results there.")


def run_options(command: F) -> F:
    for option in (
        overwrite_option,
        click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
        settings_option,
        device_option,
        click.option("--seed", type=int, help="Decides the split and all other randomness."),
        click.option("--out", type=PATH, help="The results' folder. By default, one under runs/."),
        data_option,
    ):
        command = option(command)
    return command


def placing(flags: dict[str, Any]) -> dict[str, Any]:
    """Take out the flags that say where the work and the results go, not what they are."""
    return {key: flags.pop(key) for key in ("out", "overwrite", "scheduler")}


def changes(
    settings: Iterable[str], data: str | None, seed: int | None = None, device: str | None = None
) -> dict[str, Any]:
    flags = {"data.path": data, "seed": seed, "device": device}
    given, flagged = parse_settings(settings), {k: v for k, v in flags.items() if v is not None}
    for key in flagged.keys() & given.keys():
        if flagged[key] != given[key]:
            raise InputError(f"{key}: is given twice, as {flagged[key]} and as {given[key]}.")
    return given | flagged


def data_settings(settings: Iterable[str]) -> dict[str, Any]:
    given = parse_settings(settings)
    if other := next((key for key in given if not key.startswith("data.")), None):
        raise InputError(f"--set {other}: only `data` keys apply here, such as data.good=ok.")
    for key in given.keys() - {f"data.{name}" for name in Data.model_fields}:
        raise InputError(f"--set {key}: no such key. {suggest(key[5:], Data.model_fields)}")
    if "data.path" in given:
        raise InputError("--set data.path: the photos are already given as PATH.")
    return {key.removeprefix("data."): value for key, value in given.items()}


def data_options(path: str, settings: Iterable[str]) -> Data:
    return validated(Data, data_settings(settings) | {"path": path}, "data")


def show(summary: Summary) -> None:
    from defaug.report.summary import as_text

    click.echo(as_text(summary, shutil.get_terminal_size((120, 24)).columns))


def show_written(folder: Path) -> None:
    names = sorted(p.name + "/" * p.is_dir() for p in folder.iterdir() if p.name[0] != ".")
    click.echo(f"\nWrote {folder}: {', '.join(names)}")
    if "report.html" in names:
        click.echo(f"Open {folder / 'report.html'}")
