"""Run a recipe, and write its folder."""

import platform
import shutil
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

from defaug.documents import write_csv, write_json
from defaug.formats.folders import write_folders
from defaug.measure.decision import Judged, operating_point
from defaug.measure.execute import Outcome, execute
from defaug.measure.statistics import score_interval
from defaug.plan.jobs import MODEL, Fitted
from defaug.plan.plan import Plan, named
from defaug.plan.prepare import prepare
from defaug.recipe.model import RecipeValue
from defaug.registry import registry
from defaug.report.run_page import evidence_sections, write_run_report
from defaug.runs.outgoing import outgoing
from defaug.runs.output import produce
from defaug.runs.record import RECIPE, REPORT, RESULTS, Count, ModelRecord, RunRecord
from defaug.runs.seen import write_seen
from defaug.runtime.progress import say
from defaug.samples.images import Images
from defaug.train.elsewhere import fit_ahead
from defaug.train.estimate import announce, training_seconds

LIBRARIES = ("defaug", "torch", "torchvision", "kornia", "timm", "torch-fidelity")


def run(
    recipe: RecipeValue,
    out: Path | None,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    name: str = "run",
) -> Path:
    plan = prepare(recipe)
    out = out or Path("runs", f"{name}-{plan.key[:6]}")

    def work(folder: Path) -> None:
        say(describe(plan))
        if recipe.estimate:
            say(announce(training_seconds([plan])))
        fit_ahead([plan], scheduler)
        write_run(execute(plan), folder)

    produce(out, "a run", plan.key, work, overwrite=overwrite, inputs=plan.inputs)
    return out


def describe(plan: Plan) -> str:
    sides, spec = plan.sides, plan.sides.train.spec
    counts = []
    for name in ("train", "val", "test"):
        count = _count(getattr(sides, name))
        counts.append(f"{name} {count.photos} photos of {count.parts} parts")
    if plan.folds:
        counts = [f"{counts[0].removeprefix('train ')}, tested in {len(plan.folds)} folds"]
    size = "each photo's own size," if spec.native else f"{spec.width} × {spec.height}"
    if spec.native and plan.recipe.has_working_size:
        size += f" or {spec.width} × {spec.height} for a classifier or a GAN,"
    form = f"{size} {'grey' if spec.channels == 1 else 'colour'}"
    head = f"{len(sides.train.classes)} classes, {form}, on {plan.runtime}: {', '.join(counts)}."
    return "\n".join([head, sides.photos.about_good, *sides.notes])


def write_run(outcome: Outcome, folder: Path) -> dict[str, Any]:
    """Returns the sections of its page, which a study shows again."""
    plan, photos = outcome.plan, outcome.plan.sides.photos
    (folder / RECIPE).write_text(plan.recipe.to_yaml(), "utf-8")
    sides = {row.photo: side for row, side in zip(photos.rows, plan.sides.assignment, strict=True)}
    groups = {row.photo: row.group for row in photos.rows}
    rows = ((p.path, p.label, groups[p], side or "unused") for p, side in sides.items() if p)
    write_csv(folder / "split.csv", ["image", "label", "group", "split"], dict.fromkeys(rows))
    write_folders(outgoing({"train": outcome.images}), folder / "dataset", folder / "masks")
    record = record_of(outcome)
    for fitted, model in zip(outcome.fits, [*record.generators, record.classifier], strict=False):
        if model and model.folder:
            shutil.copytree(fitted.folder / MODEL, folder / model.folder)
    if outcome.classifier:
        write_seen(
            [s for photo, s in photos.shots.items() if sides[photo] in ("train", "val")], folder
        )
    if outcome.judged and outcome.judged.images.rows:
        _write_predictions(outcome.judged, folder / "predictions.csv")
    write_run_report(sections := evidence_sections(outcome, record), folder / REPORT)
    write_json(folder / RESULTS, record.model_dump(mode="json"))
    return sections


def _write_predictions(judged: Judged, path: Path) -> None:
    names = judged.images.classes
    answers = zip(
        judged.images.rows, judged.decided.tolist(), judged.probabilities.tolist(), strict=True
    )
    rows = ([row.name, names[row.label], names[label], *scores] for row, label, scores in answers)
    write_csv(path, ["image", "truth", "predicted", *names], rows)


def record_of(outcome: Outcome) -> RunRecord:
    plan, images, judged = outcome.plan, outcome.images, outcome.judged
    places = {name: place for place, name in enumerate(named(plan.recipe.expand))}
    numbers: Counter[str] = Counter()

    def model(fitted: Fitted, place: str) -> ModelRecord:
        return ModelRecord(
            stage=fitted.stage,
            labels=list(fitted.labels),
            folder=f"models/{place}" if (fitted.folder / MODEL).is_dir() else None,
            sources=sorted(fitted.sources),
            fit=fitted.record,
            shown={sample: list(photos) for sample, photos in fitted.shown.items()},
        )

    generators = []
    for fitted in outcome.generators:
        generators.append(model(fitted, f"expand-{places[fitted.stage]}/{numbers[fitted.stage]}"))
        numbers[fitted.stage] += 1
    releases = filter(None, map(registry().release_of, plan.recipe.plugins().values()))
    return RunRecord(
        spec=images.spec,
        classes=list(images.classes),
        good=images.good,
        sides={name: _counts(getattr(plan.sides, name)) for name in ("train", "val", "test")},
        dataset=Counter(row.origin for row in images.rows),
        metrics=outcome.scores,
        operating_point=judged
        and operating_point(judged, plan.recipe.escape_rate, outcome.threshold),
        interval=judged and score_interval(judged.answers),
        folds=len(plan.folds),
        parts_named=judged and judged.has_named_parts,
        about_good=plan.sides.photos.about_good,
        generators=generators,
        classifier=model(outcome.classifier.fitted, "classifier") if outcome.classifier else None,
        notes=[*plan.sides.notes, *_stopped(outcome)],
        seconds=outcome.seconds,
        runtime=str(plan.runtime),
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
            **dict(release.partition(" ")[::2] for release in releases),
        },
    )


def _stopped(outcome: Outcome) -> list[str]:
    records = (fitted.record for fitted in outcome.fits)
    return [
        f"{fit.label}: its time budget ended it at step {fit.stopped[0]:,} of {fit.stopped[1]:,}."
        for fit in records
        if fit.stopped
    ]


def _counts(images: Images) -> dict[str, Count]:
    return {name: _count(images.of_class(label)) for label, name in enumerate(images.classes)}


def _count(images: Images) -> Count:
    groups = [row.group for row in images.of_origin("real").rows]
    return Count(photos=len(groups), parts=len(set(groups)))
