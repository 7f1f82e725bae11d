"""The commands that use a finished run, or score any images."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from defaug.cli.shared import (
    PATH,
    data_settings,
    device_option,
    json_option,
    overwrite_option,
    settings_option,
    show,
    show_written,
)
from defaug.documents import parse_yaml, write_csv
from defaug.errors import InputError, listing
from defaug.runs.files import refuse_to_replace, replacing
from defaug.workflow.api import Recipe, Result

run_argument = click.argument("run", type=PATH)
polygons_option = click.option(
    "--polygons", is_flag=True, help="In YOLO, outlines instead of boxes."
)
DEFAULT_METRICS = ("is", "fid", "ssim")


def _form(name: str, polygons: bool) -> Any:
    if polygons and name != "yolo":
        raise InputError("--polygons: applies only to YOLO.")
    return "yolo-polygons" if polygons else name


@click.command()
@run_argument
@click.argument("more", metavar="", nargs=-1)
@click.option("--count", type=int, required=True, help="Images for each class.")
@click.option("--out", type=PATH, required=True, help="A new folder.")
@click.option("--format", "form", type=click.Choice(["folders", "coco", "yolo"]), default="folders")
@click.option("--class", "classes", multiple=True, metavar="NAME...", help="Only these classes.")
@click.option("--seed", default=0, help="Another seed gives other images.")
@polygons_option
@device_option
@overwrite_option
def generate(
    run: Path,
    more: tuple[str, ...],
    count: int,
    out: Path,
    form: str,
    classes: tuple[str, ...],
    seed: int,
    polygons: bool,
    device: str | None,
    overwrite: bool,
) -> None:
    """Make more images with a run's fitted generator."""
    if more and not classes:  # an option takes one word, so further classes arrive as arguments
        raise click.UsageError(f"Got unexpected extra argument ({more[0]})")
    Result(run).generate(
        count,
        out,
        format=_form(form, polygons),
        classes=[*classes, *more],
        seed=seed,
        device=device or "auto",
        overwrite=overwrite,
    )
    show_written(out)


@click.command()
@click.argument("real")
@click.argument("synthetic")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    default=DEFAULT_METRICS,
    show_default=True,
    help="A name, or YAML such as '{use: is, splits: 5}'. Repeatable.",
)
@click.option("--features", help="The feature network: inception, or a timm model's name.")
@click.option("--weights", type=PATH, help="A local file of that network's weights.")
@json_option
@device_option
def score(
    real: str,
    synthetic: str,
    metrics: tuple[str, ...],
    features: str | None,
    weights: Path | None,
    as_json: bool,
    device: str | None,
) -> None:
    """Compare any folder of synthetic images with real photos."""
    network = {key: v for key, v in (("features", features), ("weights", weights)) if v is not None}
    listed = Recipe.metrics_from([parse_yaml(text, "--metric") for text in metrics])
    takers = [metric for metric in listed if "features" in type(metric).model_fields]
    if network and not takers:
        raise InputError(f"--{min(network)}: none of these metrics uses a feature network.")
    chosen = [metric.replace(**network) if metric in takers else metric for metric in listed]
    from defaug.measure import score as scoring
    from defaug.report.summary import scores_summary

    scores = scoring.score(real, synthetic, chosen, device or "auto")
    if as_json:
        click.echo(json.dumps({name: s.model_dump() for name, s in scores.items()}, indent=1))
    else:
        show(scores_summary(scores))


@click.command()
@run_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option("--csv", "table", type=PATH, help="Write every class's score to this file.")
@device_option
@overwrite_option
def predict(
    run: Path, paths: tuple[Path, ...], table: Path | None, device: str | None, overwrite: bool
) -> None:
    """Classify photos with a run's classifier.

    A photo that cannot be read gets the label "error: ...", and the command then exits with 2.
    """
    result = Result(run)
    if table:
        if table.suffix.lower() != ".csv":
            raise InputError(f"--csv {table}: the file's name must end in .csv.")
        source = Path(result.part_of_recipe().data.path or run)
        refuse_to_replace(
            table, overwrite, [*paths, *result.files, source, *_labels_in(source, *paths)]
        )
    elif overwrite:
        raise InputError("--overwrite: applies only with --csv.")
    predictions, errors = result.predict(paths, device or "auto"), []

    def rows() -> Iterator[list[object]]:
        for p in predictions:
            if p.error:
                errors.append(p.error)
            label = p.label or f"error: {str(p.error).removeprefix(f'{p.image}: ')}"
            scores = (p.scores.get(name, "") for name in result.record.classes)
            yield [_as_seen_from(table, Path(str(p.image))).as_posix(), label, *scores]

    if table:
        with replacing(table) as draft:
            write_csv(draft, ["image", "label", *result.record.classes], rows())
        click.echo(f"Wrote {table}")
    for image, label, *_ in () if table else rows():
        click.echo(f"{image}\t{label}")
    if errors:
        raise InputError(f"{len(errors)} photos could not be classified:{listing(errors, 20)}")


def _labels_in(*folders: Path) -> Iterator[Path]:
    """The tables from which these folders take their labels."""
    from defaug.formats.table import has_table_header, is_defaugs_own

    tables = (table for folder in folders for table in folder.glob("*.[cC][sS][vV]"))
    return (table for table in tables if has_table_header(table) and not is_defaugs_own(table))


def _as_seen_from(table: Path | None, image: Path) -> Path:
    """A CSV's paths start at its own folder, so that it can be read back from anywhere."""
    if table is None or image.is_absolute() or (home := table.parent.resolve()) == Path.cwd():
        return image
    photo = image.parent.resolve() / image.name
    return Path(os.path.relpath(photo, home)) if photo.anchor == home.anchor else photo


@click.command()
@run_argument
@click.argument("path")
@click.option("--against", type=PATH, metavar="RUN", help="Also say whether it beats this run's.")
@json_option
@settings_option
@device_option
def evaluate(
    run: Path,
    path: str,
    against: Path | None,
    as_json: bool,
    settings: tuple[str, ...],
    device: str | None,
) -> None:
    """Score a run's classifier on labelled photos, setting aside any that it was trained on."""
    options = data_settings(settings)
    found = Result(run).evaluate(path, against=against, device=device or "auto", **options)
    from defaug.report.summary import evaluation_summary

    click.echo(found.model_dump_json(indent=1)) if as_json else show(evaluation_summary(found))


@click.command()
@run_argument
@click.option("--onnx", type=PATH, metavar="FILE", help="The classifier, for a PC without torch.")
@click.option("--coco", type=PATH, metavar="DIR", help="The expanded set and its real test side.")
@click.option("--yolo", type=PATH, metavar="DIR", help="The same, in Ultralytics' layout.")
@polygons_option
@overwrite_option
def export(
    run: Path,
    onnx: Path | None,
    coco: Path | None,
    yolo: Path | None,
    polygons: bool,
    overwrite: bool,
) -> None:
    """Write a run's classifier with its preprocessing, or its labelled images."""
    if not (onnx or coco or yolo):
        raise InputError("say what to write: --onnx FILE, --coco DIR or --yolo DIR.")
    if coco and coco == yolo:
        raise InputError("--coco and --yolo each need a folder of their own.")
    result, outlined = Result(run), _form("yolo" if yolo else "", polygons)
    if onnx:
        gap = result.export(onnx, overwrite=overwrite)
        click.echo(f"Wrote {onnx}. On real photos its scores are within {gap:.1e} of torch's.")
    forms: dict[Any, Path | None] = {"coco": coco, outlined: yolo}
    for form, folder in forms.items():
        if folder:
            result.export_dataset(folder, form, overwrite=overwrite)
            show_written(folder)
