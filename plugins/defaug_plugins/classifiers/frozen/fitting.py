"""Extract features once, then choose and calibrate the head across the training parts."""

import ctypes
import platform
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from defaug import ClassifierModel, Context, Defects, Images, Lesson, Transform, macro_f1
from defaug_plugins.classifiers.frozen.options import Frozen
from defaug_plugins.classifiers.frozen.regression import statistics
from defaug_plugins.classifiers.frozen.views import TURNS, View, plan_views, turned

REVISION = 1
"""Of the extractors, whose features are kept on disk."""
FOLDS = 3
VIEWS_PER_TRIM = 50
CLEARLY_BETTER = 0.03
SHIFTS = torch.linspace(-1, 1, 41)


@dataclass(frozen=True)
class Example:
    view: View
    label: int
    features: Tensor
    masks: dict[int, Tensor]
    """For each class of defect that it shows, (1, H, W) booleans."""

    @property
    def grid(self) -> tuple[int, int]:
        return self.features.shape[0], self.features.shape[1]

    @property
    def patches(self) -> Tensor:
        return self.features.flatten(0, 1)

    @cached_property
    def statistics(self) -> Tensor:
        return statistics(self.patches[None].float())


class Trial(NamedTuple):
    """A head, the shift of its logits, and their macro-F1 on parts left out in turn."""

    score: float
    variant: int
    shift: Tensor


class FrozenModel(ClassifierModel):
    """`body` is `extractor`, which never changes, and then `summariser`."""

    head: nn.Linear
    most_turns = TURNS["turns"]
    variants = 1
    """How many heads `learn` leaves to `select` from, the most trusted first."""

    def __init__(self, extractor: nn.Module, summariser: nn.Module, head: nn.Linear) -> None:
        super().__init__(nn.Sequential(extractor, summariser), head)

    @property
    def extractor(self) -> nn.Module:
        return self.get_submodule("body.0")

    @property
    def summariser(self) -> nn.Module:
        return self.get_submodule("body.1")

    @abstractmethod
    def learn(self, examples: list[Example], images: Images) -> None:
        """Fit the summariser and the head from scratch."""

    def select(self, variant: int) -> None:
        """Set the head."""

    @abstractmethod
    def leaning(self, images: Images) -> Tensor:
        """The furthest that calibration may move each class's logit."""

    def handicaps(self, logits: Tensor, labels: Tensor) -> Tensor:
        """What to take off each class's logit, given the logits of parts left out in turn."""
        return torch.zeros(logits.shape[1])

    def describe(self, pixels: Tensor, context: Context) -> Tensor:
        """One image's frozen features, in half precision to save memory."""
        with context.autocast():
            features: Tensor = self.extractor(pixels)
        return features[0].half().cpu()

    @torch.no_grad()
    def summarise(self, features: Iterator[Tensor]) -> Tensor:
        device = self.head.weight.device
        return torch.cat([self.summariser(f[None].to(device).float()) for f in features])

    @torch.no_grad()
    def examples(
        self,
        images: Images,
        views: list[View],
        context: Context,
        transform: Transform | None = None,
    ) -> Iterator[Example]:
        extractor, device = self.extractor, context.device
        context.runtime.arrange(self.eval())
        weights = sum(float(p.sum()) for p in extractor.parameters() if p.dim() < 4)
        identity = (
            REVISION,
            str(type(extractor)),
            weights,
            images.spec,
            self.size_for,
            str(context.runtime),
        )
        for done, view in enumerate(context.track(views, f"{context.label}: features", len(views))):
            if done % VIEWS_PER_TRIM == VIEWS_PER_TRIM - 1:
                _return_free_memory()
            row = images.rows[view.row]
            # A transform is built for the working size.
            change = transform if view.is_extra else None
            is_sized = self.size_for and not change
            batch = images.source(view.row, self.size_for) if is_sized else images.batch([view.row])
            if change:
                # The transform is given the plain view, so that it can move the defects too.
                batch = change(batch.to(device))
            describe = partial(self.describe, turned(batch.pixels, view.turn).to(device), context)
            key = identity, row.id, view.turn
            features = describe() if change else context.remembered(key, describe)
            defects = (batch.defects and batch.defects[0]) or Defects((1, 1))
            masks = {
                label: turned(torch.from_numpy(defects.of_class(label).union())[None], view.turn)
                for label in sorted(set(defects.labels.tolist()) - {images.good})
            }
            yield Example(view, row.label, features, masks)


def _return_free_memory() -> None:
    """glibc holds on to the gaps between kept features, which would add half to their size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def fit_frozen(options: Frozen, model: FrozenModel, lesson: Lesson, context: Context) -> None:
    images = lesson.train
    most = min(model.most_turns, TURNS["turns" if len(set(images.spec.size)) == 1 else "flips"])
    turns = min(most, TURNS.get(options.symmetry, most))
    transform = lesson.transform if lesson.is_transformed else None
    views = plan_views(images, options.images, turns, TURNS["turns"] if transform else turns)
    examples = list(model.examples(images, views, context, transform))

    def allowed(limit: int) -> list[Example]:
        return [example for example in examples if example.view.turn < limit]

    trial = Trial(0, model.variants // 2, torch.zeros(len(images.classes)))  # with no folds, hedge
    if folds := _folds(images, examples):
        limits = (
            [n for n in TURNS.values() if n <= turns] if options.symmetry == "auto" else [turns]
        )
        tried = context.track(limits, f"{context.label}: cross-validating", len(limits))
        trials = {limit: _calibrated(model, images, allowed(limit), folds) for limit in tried}
        turns, trial = _first_of_the_best(dict(reversed(trials.items())))
    model.learn(allowed(turns), images)
    model.select(trial.variant)
    with torch.no_grad():
        bias = model.head.bias
        bias.add_(trial.shift.to(bias.device))


def _folds(images: Images, examples: list[Example]) -> list[list[Example]]:
    """Plain views of real photos, in folds of whole parts. None if a class has too few parts."""
    real = [e for e in examples if not e.view.is_extra and images.rows[e.view.row].origin == "real"]
    parts = [
        list(dict.fromkeys(images.rows[e.view.row].group for e in real if e.label == label))
        for label in images.labels.unique().tolist()
    ]
    if min(map(len, parts)) < FOLDS:
        return []
    fold_of: dict[str, int] = {}
    for mine in sorted(parts, key=len):  # rare classes first, since a part may span classes
        for place, part in enumerate(mine):
            fold_of.setdefault(part, place % FOLDS)
    return [[e for e in real if fold_of[images.rows[e.view.row].group] == f] for f in range(FOLDS)]


def _calibrated(
    model: FrozenModel, images: Images, examples: list[Example], folds: list[list[Example]]
) -> Trial:
    logits: list[list[Tensor]] = [[] for _ in range(model.variants)]
    for held in folds:
        _return_free_memory()
        parts = {images.rows[example.view.row].group for example in held}
        sources = images.where(lambda row: row.origin == "real" and row.group in parts).sources  # noqa: B023
        rest = [e for e in examples if sources.isdisjoint(images.rows[e.view.row].sources)]
        model.learn(rest, images)
        summaries = model.summarise(example.features for example in held)
        for variant, found in enumerate(logits):
            model.select(variant)
            found.append(model.head(summaries).detach().cpu())
    real = [example for held in folds for example in held]
    labels = torch.tensor([example.label for example in real])
    truth, leanings = one_hot(labels, len(images.classes)), SHIFTS[:, None] * model.leaning(images)
    # On a few parts the single best shift is mostly luck, so a large one must earn more.
    doubt = SHIFTS**2 / 2 / len({images.rows[example.view.row].group for example in real}) ** 0.5
    trials = {}
    for variant, held_out in enumerate(map(torch.cat, logits)):
        shifts = leanings - model.handicaps(held_out, labels)
        shifted = held_out + shifts[:, None]
        # Counting each answer by its odds smooths the score, and favours a margin.
        place = (_macro_f1(shifted.softmax(2), truth) - doubt).argmax()
        score = _macro_f1(one_hot(shifted[place].argmax(1), truth.shape[1]), truth)
        trials[variant] = Trial(float(score), variant, shifts[place])
    return _first_of_the_best(trials)[1]


def _first_of_the_best(trials: dict[int, Trial]) -> tuple[int, Trial]:
    least = max(trial.score for trial in trials.values()) - CLEARLY_BETTER
    return next((key, trial) for key, trial in trials.items() if trial.score >= least)


def _macro_f1(answers: Tensor, truth: Tensor) -> Tensor:
    """Both are (..., photos, classes)."""
    return macro_f1((answers * truth).sum(-2), truth.sum(-2), answers.sum(-2))
