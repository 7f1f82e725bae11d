"""Score a stored model on labelled photos that it has not seen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import pad

from defaug.data.load import Photos, load_images
from defaug.deploy.models import load_inspector
from defaug.errors import InputError, listing
from defaug.formats.table import is_defaugs_own
from defaug.interfaces.evidence import Evidence
from defaug.measure.decision import Judged, operating_point
from defaug.measure.inspector import Inspector
from defaug.measure.statistics import gain_between_models, score_interval
from defaug.parts.grouping import find_parts
from defaug.recipe.model import RecipeValue
from defaug.runs.folder import RunFolder
from defaug.runs.seen import read_seen
from defaug.runs.study_record import Difference, Evaluation
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.runtime.progress import track
from defaug.samples.images import Images

_OF_A_TRAINING_PART = "a copy or another photo of a training part"
_HOW_TO_READ = {
    "group_pattern",
    "group_column",
    "subfolders",
    "unannotated",
    "layout",
    "masks",
    "class_level",
}


def evaluate(
    run: RunFolder,
    source: Photos | Path | str,
    against: RunFolder | None,
    device: str,
    options: dict[str, Any],
) -> Evaluation:
    runtime, runs = Runtime.choose(device), [run, *filter(None, [against])]
    inspectors = [load_inspector(one, runtime) for one in runs]
    if isinstance(source, Photos):
        options, source = source.options.given() | options, str(source.options.path)
        options = {
            key: v for key, v in options.items() if key not in ("path", "size", "model_size")
        }
    photos = _load(run, source, options)
    good = None if run.record.good is None else run.record.classes[run.record.good]
    if (given := photos.options.good) not in (None, good) and (
        given in run.record.classes or not good
    ):
        raise InputError(f"data.good: the model was not trained with '{given}' as its good class.")
    reasons = _set_aside(photos, runs)
    unseen = photos.where(lambda row: row.name not in reasons)
    if not unseen.rows:
        raise InputError(
            f"{photos.options.path}: all {len(reasons)} photos were set aside, since the model "
            "was trained on them or on their parts. Give photos of other parts."
        )
    judged, *other = (_judged(one, i, unseen) for one, i in zip(runs, inspectors, strict=True))
    nothing = judged.images.with_rows([])
    evidence = Evidence(nothing, nothing, judged.images, Context(runtime))
    evidence = replace(evidence, probabilities=judged.probabilities, decisions=judged.decided)
    notes = list(photos.listing.notes)
    if new := judged.images.classes[len(run.record.classes) :]:
        notes.append(f"The model does not know {', '.join(map(repr, new))}, and cannot name them.")
    difference = None
    if against:
        gain, interval, verdict = gain_between_models(
            judged.answers, _aligned(other[0], judged).answers
        )
        names = {"recipe": run.folder.name, "against": against.folder.name, "claim": ""}
        difference = Difference(**names, gain=gain, interval=interval, verdict=verdict)
    return Evaluation(
        score=RecipeValue.metrics_from(["classification"])[0].measure(evidence),
        interval=score_interval(judged.answers),
        operating_point=operating_point(judged, None, run.record.threshold),
        good=good,
        parts_named=judged.has_named_parts,
        set_aside=reasons,
        mistakes={
            row.name: (judged.images.classes[row.label], judged.images.classes[label])
            for row, label in zip(judged.images.rows, judged.decided.tolist(), strict=True)
            if label != row.label
        },
        difference=difference,
        notes=notes,
    )


def _load(run: RunFolder, path: Path | str, options: dict[str, Any]) -> Photos:
    """As the run's own photos were read, with as many of its options as fit these."""
    if unused := options.keys() & {"size", "model_size", "crop"}:
        raise InputError(f"data.{min(unused)}: the model decides how it sees a photo.")
    if Path(path).is_file() and is_defaugs_own(Path(path)):
        raise InputError(
            f"{path}: holds a model's own answers. If you have checked every label, delete the "
            "score columns."
        )
    data = run.part_of_recipe().data
    if data.group_pattern:  # a photo that it does not match is then no error
        options = {"group_pattern": f"{data.group_pattern}|$"} | options
    inherited = data.model_dump(include=_HOW_TO_READ - options.keys(), exclude_defaults=True)
    for count in range(len(inherited), 0, -1):
        for some in combinations(inherited.items(), count):
            with suppress(InputError):
                return load_images(path, **dict(some), **options)
    return load_images(path, **options)


def _set_aside(photos: Photos, runs: Sequence[RunFolder]) -> dict[str, str]:
    """Why each photo cannot test the models."""
    reasons = {row.name: "synthetic" for row in photos.rows if row.origin != "real"}
    for run in runs:
        assert run.record.classifier
        # A guessed part is named after a file, and a camera may give a new photo an old name.
        seen = [replace(shot, name=f"/{shot.name}") for shot in read_seen(run.folder)]
        ids = {*run.record.classifier.sources, *(identity for s in seen for identity in s.ids)}
        parts = find_parts([*seen, *photos.shots.values()], photos.options.find_parts).likely
        known = set(parts[: len(seen)])
        shown = {shot.group for shot in photos.shots.values() if shot.group} & {
            hint for shot in seen for hint in shot.hints
        }
        for (photo, shot), part in zip(photos.shots.items(), parts[len(seen) :], strict=True):
            if not ids.isdisjoint(shot.ids):
                reasons[str(photo.path)] = "trained on"
            elif part in known or shot.group in shown:
                reasons.setdefault(str(photo.path), _OF_A_TRAINING_PART)
    # A part that the new photos alone reveal goes as a whole.
    touched = {row.group for row in photos.of_origin("real").rows if row.name in reasons}
    for row in photos.where(lambda row: row.group in touched).rows:
        reasons.setdefault(row.name, _OF_A_TRAINING_PART)
    return reasons


def _judged(run: RunFolder, inspector: Inspector, images: Images) -> Judged:
    """In the model's classes, followed by any that it does not know."""
    classes, good = list(run.record.classes), run.record.good
    spelt = {name.casefold(): label for label, name in enumerate(classes)}
    labels = {}
    for label in sorted(set(images.labels.tolist())):
        name = images.classes[label]
        labels[label] = spelt.get(name.casefold(), good if label == images.good else None)
        if labels[label] is None:
            labels[label] = len(classes)
            classes.append(name)
    if len(classes) - len(spelt) == len(labels) and len(labels) > 1:
        raise InputError(
            f"{run.folder}: knows none of these classes, only:{listing(run.record.classes, 20)}"
        )
    rows = tuple(replace(row, label=labels[row.label] or 0, marks=None) for row in images.rows)
    each = track(rows, "Classifying", len(rows))
    scores = torch.cat([inspector.scores([inspector.views(r.pixels.at(), r.name)]) for r in each])
    truth = Images(run.record.spec, tuple(classes), rows, good)
    return Judged(truth, pad(scores, (0, len(classes) - scores.shape[1])), inspector.decide(scores))


def _aligned(other: Judged, judged: Judged) -> Judged:
    """Another model's answers in the first one's classes. Those that it lacks are all wrong."""
    mine = {name.casefold(): label for label, name in enumerate(judged.images.classes)}
    labels = [mine.get(name.casefold(), len(mine)) for name in other.images.classes]
    if other.images.good is not None and judged.images.good is not None:
        labels[other.images.good] = judged.images.good
    return replace(judged, decided=torch.tensor(labels)[other.decided])
