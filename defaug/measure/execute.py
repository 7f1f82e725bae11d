"""Do a plan's work. Everything goes through the cache, and nothing else is written."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NoReturn

import torch
from safetensors.torch import load_file, save

from defaug.documents import read_json, write_json
from defaug.errors import InputError
from defaug.interfaces.evidence import Evidence
from defaug.interfaces.generator import Generator
from defaug.interfaces.metric import Metric, Score
from defaug.interfaces.models import ClassifierModel
from defaug.measure.decision import Judged, choose_threshold
from defaug.measure.inspector import Inspector
from defaug.plan.jobs import Fitted
from defaug.plan.plan import Plan, named
from defaug.runtime.cache import cached
from defaug.runtime.context import Context
from defaug.runtime.device import naming_what_to_lower
from defaug.runtime.progress import say
from defaug.samples.images import Images
from defaug.synthesize.expand import Expander
from defaug.train.classify import Trained


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    images: Images
    """The expanded training set."""
    generators: list[Fitted]
    classifier: Trained | None
    judged: Judged | None
    """The test photos or, with cross-validation, each photo by the model that had not seen it."""
    threshold: float | None
    scores: dict[str, Score]
    seconds: dict[str, float]

    @property
    def fits(self) -> list[Fitted]:
        return [*self.generators, *([self.classifier.fitted] if self.classifier else [])]


@naming_what_to_lower("Sampling or scoring")
def execute(plan: Plan) -> Outcome:
    recipe, sides = plan.recipe, plan.sides
    seconds: dict[str, float] = defaultdict(float)
    judged = threshold = None
    if plan.folds:
        judged, threshold = _cross_validate(plan, seconds)
        say("Training on every photo")
    images, fits = _expanded(plan)
    if fits:
        seconds["fitting generators"] = sum(fit.record.seconds for fit in fits)

    trained = Trained(plan, images) if recipe.classifier else None
    if trained:
        seconds["training the classifier"] = trained.fitted.record.seconds
    if trained and not plan.folds:
        if recipe.escape_rate:
            threshold = choose_threshold(_judged(trained, sides.val)[0], recipe.escape_rate)
        judged, seconds["classifying test photos"] = _judged(trained, sides.test, threshold)

    start = time.perf_counter()
    scores = _measured(plan, images, trained, judged)
    seconds["measuring"] = time.perf_counter() - start
    return Outcome(plan, images, fits, trained, judged, threshold, scores, dict(seconds))


def _expanded(plan: Plan) -> tuple[Images, list[Fitted]]:
    expander = Expander(plan)
    images = expander.expand()
    plan.sides.refuse_leak(images.sources, "the expanded set")
    return images, expander.fits


def _judged(trained: Trained, side: Images, threshold: float | None = None) -> tuple[Judged, float]:
    """As `predict` would judge these photos, which with crops means whole. Also the seconds."""
    images, crop = trained.plan.sides.photos.uncropped(side), trained.plan.recipe.data.crop

    def build(folder: Path) -> None:
        inspector = Inspector(trained.model(), images.spec, crop, images.good)
        start = time.perf_counter()
        (folder / "scores").write_bytes(save({"scores": inspector.scores_of(images)}))
        write_json(folder / "seconds.json", time.perf_counter() - start)

    folder = cached("scores", (trained.fitted.folder.name, images.key, crop), build)
    scores = load_file(folder / "scores")["scores"].clone()
    return Judged.at(images, scores, threshold), read_json(folder / "seconds.json")


def _cross_validate(plan: Plan, seconds: dict[str, float]) -> tuple[Judged, float | None]:
    folds = []
    for number, fold in enumerate(plan.folds, 1):
        say(f"Cross-validating: fold {number} of {len(plan.folds)}")
        images, fits = _expanded(fold)
        trained = Trained(fold, images)
        judged, scoring = _judged(trained, fold.sides.test)
        trained.model.cache_clear()
        seconds["cross-validating"] += scoring + sum(
            f.record.seconds for f in (*fits, trained.fitted)
        )
        folds.append(judged)

    def pooled(some: list[Judged]) -> Judged:
        return Judged(
            plan.sides.train.with_rows(row for fold in some for row in fold.images.rows),
            torch.cat([fold.probabilities for fold in some]),
            torch.cat([fold.decided for fold in some]),
        )

    if not (target := plan.recipe.escape_rate):
        return pooled(folds), None
    # A threshold would catch the very defects that it was chosen on, so the other folds choose.
    others = (pooled([other for other in folds if other is not fold]) for fold in folds)
    honest = [
        Judged.at(fold.images, fold.probabilities, choose_threshold(rest, target))
        for fold, rest in zip(folds, others, strict=True)
    ]
    return pooled(honest), choose_threshold(pooled(folds), target)


def _measured(
    plan: Plan, images: Images, trained: Trained | None, judged: Judged | None
) -> dict[str, Score]:
    evidence = Evidence(
        real=plan.sides.train.of_origin("real"),
        generated=images.of_origin("generated"),
        held_out=plan.sides.test,
        context=Context(plan.runtime, plan.seed("metrics")),
        classifier=trained.model if trained else None,
        judge=cache(lambda: _judge(plan)) if trained else None,
    )
    scored = evidence
    if judged:
        scored = replace(
            evidence,
            held_out=judged.images,
            probabilities=judged.probabilities,
            decisions=judged.decided,
        )
    if plan.folds:
        scored = replace(scored, classifier=_seen_everything, judge=_seen_everything)
    made_by: list[object] = [trained.fitted.folder.name, *plan.recipe.expand] if trained else []
    made_by += [judged and judged.decided.tolist(), *(fold.key for fold in plan.folds)]
    is_apart = plan.folds or plan.recipe.data.crop  # other photos were judged than are held out
    return {
        name: measure(
            plan, m, evidence if is_apart and m.needs() != {"classifier"} else scored, *made_by
        )
        for name, m in named(plan.recipe.metrics).items()
    }


def _seen_everything() -> NoReturn:
    raise InputError(
        "a metric asks for the classifier, which has trained on every photo. Set split.folds=0."
    )


def _judge(plan: Plan) -> ClassifierModel:
    """The run's classifier, trained with the augmenters that follow the last generator."""
    stages = plan.recipe.expand
    last = max((i for i, stage in enumerate(stages) if isinstance(stage, Generator)), default=-1)
    recipe = plan.recipe.replace(expand=stages[last + 1 :], metrics=[])
    plan = replace(plan, recipe=recipe, struck=frozenset())
    return Trained(plan, Expander(plan).expand()).model()


def measure(plan: Plan, metric: Metric, evidence: Evidence, *made_by: object) -> Score:
    def build(folder: Path) -> None:
        with plan.runtime.seeded(evidence.context.seed):
            (folder / "score.json").write_text(metric.measure(evidence).model_dump_json(), "utf-8")

    sets = [(s.key, s.part_numbers) for s in (evidence.real, evidence.generated, evidence.held_out)]
    folder = cached("metrics", plan.key_of(metric, sets, *made_by), build)
    return Score.model_validate(read_json(folder / "score.json"))
