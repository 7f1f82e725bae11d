"""Run a recipe, and write its folder."""

import platform
import shutil
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

from defaug.data.write import write_dataset
from defaug.documents import write_csv, write_json
from defaug.recipe.model import Recipe
from defaug.registry import registry
from defaug.report.run_page import evidence_sections, write_run_report
from defaug.run.estimate import announce, training_seconds
from defaug.run.execute import Outcome, execute
from defaug.run.fits import MODEL, Fitted
from defaug.run.hand_out import fit_ahead
from defaug.run.operating import decide
from defaug.run.output import produce
from defaug.run.plan import Plan, named, prepare
from defaug.run.record import RECIPE, REPORT, RESULTS, Count, ModelRecord, RunRecord
from defaug.runtime.progress import say
from defaug.samples.images import Images
from defaug.workflow.result import Result

LIBRARIES = ("defaug", "torch", "torchvision", "kornia", "timm", "torch-fidelity")


def run(
    recipe: Recipe,
    out: Path | None,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    name: str = "run",
) -> Result:
    plan = prepare(recipe)
    out = out or Path("runs", f"{name}-{plan.key[:6]}")

    def work(folder: Path) -> None:
        say(describe(plan))
        if recipe.estimate:
            say(announce(training_seconds([plan])))
        fit_ahead([plan], scheduler)
        write_run(execute(plan), folder)

    produce(out, "a run", plan.key, work, overwrite=overwrite, inputs=plan.sides.photos.paths)
    return Result(out)


def describe(plan: Plan) -> str:
    sides, spec = plan.sides, plan.sides.train.spec
    counts = []
    for name in ("train", "val", "test"):
        count = _count(getattr(sides, name))
        counts.append(f"{name} {count.photos} photos of {count.parts} parts")
    form = f"{spec.width} × {spec.height} {'grey' if spec.channels == 1 else 'colour'}"
    head = f"{len(sides.train.classes)} classes, {form}, on {plan.runtime}: {', '.join(counts)}."
    return "\n".join([head, *sides.notes])


def write_run(outcome: Outcome, folder: Path) -> dict[str, Any]:
    """Returns the sections of its page, which a study shows again."""
    plan, test = outcome.plan, outcome.plan.sides.test
    (folder / RECIPE).write_text(plan.recipe.to_yaml(), "utf-8")
    photos = plan.sides.photos
    sides = zip(photos.rows, photos.paths, plan.sides.assignment, strict=True)
    rows = (
        (path, photos.classes[row.label], row.group, side or "unused") for row, path, side in sides
    )
    write_csv(folder / "split.csv", ["image", "label", "group", "split"], dict.fromkeys(rows))
    write_dataset(outcome.images, folder / "dataset", folder / "masks")
    record = record_of(outcome)
    for fitted, model in zip(outcome.fits, [*record.generators, record.classifier], strict=False):
        if model and model.folder:
            shutil.copytree(fitted.folder / MODEL, folder / model.folder)
    if outcome.probabilities is not None and len(test):
        decided = decide(outcome.probabilities, test.good, record.threshold).tolist()
        write_csv(
            folder / "predictions.csv",
            ["image", "truth", "predicted", *test.classes],
            (
                [
                    row.photo and row.photo.path,
                    test.classes[row.label],
                    test.classes[label],
                    *scores,
                ]
                for row, label, scores in zip(
                    test.rows, decided, outcome.probabilities.tolist(), strict=True
                )
            ),
        )
    write_run_report(sections := evidence_sections(outcome, record), folder / REPORT)
    write_json(folder / RESULTS, record.model_dump(mode="json"))
    return sections


def record_of(outcome: Outcome) -> RunRecord:
    plan, images = outcome.plan, outcome.images
    places = {name: place for place, name in enumerate(named(plan.recipe.expand))}
    numbers: Counter[str] = Counter()

    def model(fitted: Fitted, place: str) -> ModelRecord:
        return ModelRecord(
            stage=fitted.stage,
            labels=list(fitted.labels),
            folder=f"models/{place}" if (fitted.folder / MODEL).is_dir() else None,
            sources=sorted(fitted.sources),
            fit=fitted.record,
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
        operating_point=outcome.operating_point,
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
