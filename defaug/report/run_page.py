"""A run's `report.html`."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from defaug.formats.decode import read_pixels
from defaug.formats.names import MANIFEST, file_names
from defaug.formats.table import table_rows
from defaug.measure.execute import Outcome
from defaug.pictures import grid
from defaug.plan.jobs import Fitted
from defaug.report.charts import line_chart
from defaug.report.close_ups import close_ups, has_close_up
from defaug.report.embedding import feature_map
from defaug.report.galleries import Card, alike_across, misclassified, synthetic_pairs
from defaug.report.pages import data_uri, render
from defaug.report.summary import run_summary
from defaug.runs.outgoing import outgoing
from defaug.runs.record import RunRecord
from defaug.samples.pixels import resize_stored, to_unit

MISTAKES_BYTES = 4_000_000
SYNTHETIC_BYTES = 3_000_000
MOST_FITS = 8
NOTEBOOK_SAMPLES = 8


def write_run_report(sections: dict[str, Any], path: Path) -> None:
    record = sections["record"]
    page = render("run.html", summary=run_summary(record), sides=record.sides, **sections)
    path.write_text(page, "utf-8", "backslashreplace")


def evidence_sections(outcome: Outcome, record: RunRecord) -> dict[str, Any]:
    """What `evidence.html` shows of one run."""
    images, test = outcome.images, outcome.plan.sides.test
    charts = [
        line_chart(f"{m.fit.label}: losses", m.fit.curves) for m in record.generators[:MOST_FITS]
    ]
    mistakes, dots = None, []
    if record.classifier:
        fit = record.classifier.fit
        for what in ("loss", "accuracy"):
            curves = {
                name: curve for name, curve in sorted(fit.curves.items()) if name.endswith(what)
            }
            charts.append(line_chart(f"{fit.label}: {what}", curves))
    if outcome.judged and outcome.judged.images.rows:
        mistakes = misclassified(outcome.judged, MISTAKES_BYTES)
    if outcome.classifier:
        kinds = {
            "training": images.of_origin("real"),
            "generated": images.of_origin("generated"),
            "held out": test,
        }
        dots = feature_map(outcome.classifier.model(), kinds)
    names = dict(zip(images.rows, file_names(outgoing({"train": images})), strict=True))
    labelled = close_ups(images, names, SYNTHETIC_BYTES)
    left = SYNTHETIC_BYTES // (3 if labelled.total else 1)
    return {
        "record": record,
        "recipe": outcome.plan.recipe.to_yaml(),
        "close_ups": labelled,
        "pairs": synthetic_pairs(images.where(lambda row: not has_close_up(row)), names, left),
        "progress": list(filter(None, map(_progress, outcome.generators[:MOST_FITS]))),
        "charts": list(filter(None, charts)),
        "dots": dots,
        "mistakes": mistakes,
        "alike": alike_across(outcome.plan) if record.parts_named is False else [],
    }


def _progress(fitted: Fitted) -> Card | None:
    """The pictures that a fit kept, one row for each step."""
    if not (paths := sorted(fitted.folder.glob("step-*.png"))[-10:]):
        return None
    rows = [read_pixels(path)[0] for path in paths]
    channels = max(len(row) for row in rows)
    sheet = np.concatenate([row.repeat(channels // len(row), axis=0) for row in rows], axis=1)
    steps = ", ".join(f"{int(path.stem.removeprefix('step-')):,}" for path in paths)
    return Card(data_uri(sheet, 640), fitted.record.label, f"Steps {steps}")


def notebook_view(record: RunRecord, folder: Path) -> str:
    rows = [row for _, row in table_rows(folder / "dataset" / MANIFEST)]
    shown = next(o for o in ("generated", "transformed", "real") if o in record.dataset)
    samples = []
    for name in record.classes:
        files = [row["image"] for row in rows if (row["label"], row["origin"]) == (name, shown)]
        spec = record.spec
        photos = (read_pixels(folder / "dataset" / f)[0] for f in files[:NOTEBOOK_SAMPLES])
        if stored := [to_unit(resize_stored(pixels, spec.size)[None], spec) for pixels in photos]:
            picture = grid(torch.cat(stored), NOTEBOOK_SAMPLES)
            samples.append(Card(data_uri(picture, 800), name, shown))
    return render("notebook.html", summary=run_summary(record), samples=samples)
