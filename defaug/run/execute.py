"""Do a plan's work. Everything goes through the cache, and nothing else is written."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from defaug.documents import read_json, write_json
from defaug.interfaces.classifier import Classifier
from defaug.interfaces.evidence import Evidence
from defaug.interfaces.generator import Generator
from defaug.interfaces.metric import Metric, Score
from defaug.interfaces.models import ClassifierModel
from defaug.run.classify import classifier_job
from defaug.run.expand import Expander
from defaug.run.fits import MODEL, Fitted, restore
from defaug.run.operating import choose_threshold, operating_point
from defaug.run.plan import Plan, named
from defaug.run.record import OperatingPoint
from defaug.runtime.cache import cached
from defaug.runtime.context import Context
from defaug.runtime.device import naming_what_to_lower
from defaug.samples.images import Images


@dataclass
class Trained:
    """A classifier in the cache. It is loaded only if something is not there yet."""

    fitted: Fitted
    load: Callable[[], ClassifierModel]
    _model: ClassifierModel | None = None

    def model(self) -> ClassifierModel:
        self._model = self._model or self.load()
        return self._model

    def release(self) -> None:
        self._model = None

    def probabilities(self, images: Images) -> tuple[Tensor, float]:
        """Class scores for each row, and the seconds that they took."""

        def build(folder: Path) -> None:
            model, start = self.model(), time.perf_counter()
            (folder / "scores").write_bytes(save({"scores": model.logits(images).softmax(1)}))
            write_json(folder / "seconds.json", time.perf_counter() - start)

        folder = cached("scores", (self.fitted.folder.name, images.key), build)
        return load_file(folder / "scores")["scores"].clone(), read_json(folder / "seconds.json")


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    images: Images
    """The expanded training set."""
    generators: list[Fitted]
    classifier: Trained | None
    probabilities: Tensor | None
    """For the test photos."""
    scores: dict[str, Score]
    operating_point: OperatingPoint | None
    seconds: dict[str, float]

    @property
    def fits(self) -> list[Fitted]:
        return [*self.generators, *([self.classifier.fitted] if self.classifier else [])]


@naming_what_to_lower("Sampling or scoring")
def execute(plan: Plan) -> Outcome:
    recipe, sides = plan.recipe, plan.sides
    expander = Expander(plan)
    images = expander.expand()
    sides.refuse_leak(images.sources, "the expanded set")
    seconds = {}
    if expander.fits:
        seconds["fitting generators"] = sum(fit.record.seconds for fit in expander.fits)

    trained = probabilities = point = None
    if recipe.classifier:
        trained = _train(plan, recipe.classifier, images)
        seconds["training the classifier"] = trained.fitted.record.seconds
        probabilities, seconds["classifying test photos"] = trained.probabilities(sides.test)
        if (good := images.good) is not None:
            threshold, target = None, recipe.escape_rate
            if target:
                threshold = choose_threshold(
                    sides.val, trained.probabilities(sides.val)[0], good, target
                )
            point = operating_point(sides.test, probabilities, good, target, threshold)

    evidence = Evidence(
        real=sides.train.of_origin("real"),
        generated=images.of_origin("generated"),
        held_out=sides.test,
        context=Context(plan.runtime, plan.seed("metrics")),
        classifier=trained.model if trained else None,
        judge=cache(lambda: _judge(plan)) if trained else None,
        probabilities=probabilities,
    )
    start = time.perf_counter()
    made_by = [trained.fitted.folder.name, *recipe.expand] if trained else []
    scores = {
        name: measure(plan, m, evidence, *made_by) for name, m in named(recipe.metrics).items()
    }
    seconds["measuring"] = time.perf_counter() - start
    return Outcome(plan, images, expander.fits, trained, probabilities, scores, point, seconds)


def _train(plan: Plan, classifier: Classifier, images: Images) -> Trained:
    fitted = Fitted(
        classifier_job(plan, classifier, images).task.result(), classifier.name, images.sources
    )

    def rebuild() -> ClassifierModel:
        return classifier.rebuild(images.spec, len(images.classes))

    return Trained(fitted, lambda: restore(rebuild, fitted.folder / MODEL, plan.runtime))


def _judge(plan: Plan) -> ClassifierModel:
    """The run's classifier, trained with the augmenters that follow the last generator."""
    stages = plan.recipe.expand
    last = max((i for i, stage in enumerate(stages) if isinstance(stage, Generator)), default=-1)
    recipe = plan.recipe.replace(expand=stages[last + 1 :], metrics=[])
    plan = replace(plan, recipe=recipe, struck=frozenset())
    assert recipe.classifier
    return _train(plan, recipe.classifier, Expander(plan).expand()).model()


def measure(plan: Plan, metric: Metric, evidence: Evidence, *made_by: object) -> Score:
    def build(folder: Path) -> None:
        with plan.runtime.seeded(evidence.context.seed):
            (folder / "score.json").write_text(metric.measure(evidence).model_dump_json(), "utf-8")

    sets = [(s.key, s.part_numbers) for s in (evidence.real, evidence.generated, evidence.held_out)]
    folder = cached("metrics", plan.key_of(metric, sets, *made_by), build)
    return Score.model_validate(read_json(folder / "score.json"))
