"""The commands that use a finished run, or score any images."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import click

from defaug.cli.shared import PATH, device_option, overwrite_option, show, show_written
from defaug.documents import from_cell, parse_yaml, write_csv
from defaug.errors import InputError, listing
from defaug.recipe.model import Recipe
from defaug.workflow.result import Result

run_argument = click.argument("run", type=PATH)
DEFAULT_METRICS = ("is", "fid", "ssim")


@click.command()
@run_argument
@click.option("--count", type=int, required=True, help="Images for each class.")
@click.option("--out", type=PATH, required=True, help="A new folder.")
@click.option("--seed", default=0, help="Another seed gives other images.")
@device_option
@overwrite_option
def generate(
    run: Path, count: int, out: Path, seed: int, device: str | None, overwrite: bool
) -> None:
    """Make more images with a run's fitted generator."""
    Result(run).generate(count, out, seed=seed, device=device or "auto", overwrite=overwrite)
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
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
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
    chosen = [
        metric.replace(**network) if "features" in type(metric).model_fields else metric
        for metric in Recipe.metrics_from([parse_yaml(text, "--metric") for text in metrics])
    ]
    from defaug.report.summary import scores_summary
    from defaug.run import score as scoring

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
def predict(run: Path, paths: tuple[Path, ...], table: Path | None, device: str | None) -> None:
    """Classify photos with a run's classifier.

    A photo that cannot be read gets the label "error: ...", and the command then exits with 2.
    """
    result = Result(run)
    header = ["image", "label", *result.record.classes]
    if table:
        _refuse_other_file(table, header)
    predictions = result.predict(paths, device or "auto")
    errors = []

    def rows() -> Iterator[list[object]]:
        for p in predictions:
            if p.error:
                errors.append(p.error)
            label = p.label or f"error: {str(p.error).removeprefix(f'{p.image}: ')}"
            yield [p.image.as_posix(), label, *(p.scores.get(name, "") for name in header[2:])]

    if table:
        table.parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, header, rows())
        click.echo(f"Wrote {table}")
    for image, label, *_ in () if table else rows():
        click.echo(f"{image}\t{label}")
    if errors:
        raise InputError(f"{len(errors)} photos could not be classified:{listing(errors, 20)}")


def _refuse_other_file(table: Path, header: list[str]) -> None:
    """This model's earlier predictions may be replaced. The user's own list of photos may not."""
    if table.is_file() and table.stat().st_size:
        with table.open(encoding="utf-8", errors="replace") as file:
            cells = next(csv.reader([file.readline(1 << 16)]))
        if list(map(from_cell, cells)) != header:
            raise InputError(f"{table}: exists and holds something else. Name another file.")


@click.command()
@run_argument
@click.option("--onnx", "path", type=PATH, required=True, help="The file to write.")
def export(run: Path, path: Path) -> None:
    """Write a run's classifier, with its preprocessing, for a PC without torch."""
    difference = Result(run).export(path)
    click.echo(f"Wrote {path}. On real photos its scores are within {difference:.1e} of torch's.")
