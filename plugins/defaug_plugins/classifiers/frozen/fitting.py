"""Extract features once, then choose and calibrate the head across the training parts."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from defaug import Batch, ClassifierModel, Context, Images, Lesson, Transform
from defaug_plugins.classifiers.frozen.options import Frozen
from defaug_plugins.classifiers.frozen.views import TURNS, View, plan_views, turned

FOLDS = 3
CLEARLY_BETTER = 0.03
SHIFTS = torch.linspace(-1, 1, 41)

# A comparison meets the same photos in every repeat, and the frozen network is all of the cost.
_MEMORY: LRUCache[Hashable, Tensor] = LRUCache(3 << 30, getsizeof=lambda features: features.nbytes)


@dataclass(frozen=True)
class Example:
    view: View
    label: int
    features: Tensor
    mask: Tensor | None


class FrozenModel(ClassifierModel):
    """`body` is `extractor`, which never changes, and then `summariser`."""

    most_turns = TURNS["turns"]

    def __init__(self, extractor: nn.Module, summariser: nn.Module, head: nn.Linear) -> None:
        super().__init__(nn.Sequential(extractor, summariser), head)
        self._parts = extractor, summariser, head

    @abstractmethod
    def learn(self, examples: list[Example], images: Images) -> None:
        """Fit the summariser and the head from scratch."""

    @abstractmethod
    def leaning(self, images: Images) -> Tensor:
        """The furthest that calibration may move each class's logit."""

    def describe(self, batch: Batch) -> Tensor:
        """Frozen features, in half precision to save memory."""
        features: Tensor = self._parts[0](batch.pixels)
        return features.half().cpu()

    @torch.no_grad()
    def summarise(self, features: Iterator[Tensor]) -> Tensor:
        device, summariser = self._parts[2].weight.device, self._parts[1]
        return torch.cat([summariser(f[None].to(device).float()) for f in features])

    def features(self, images: Images) -> Tensor:
        views = [View(row) for row in range(len(images))]
        examples = self.examples(images, views, Context(label="Classifying"))
        return self.summarise(example.features for example in examples)

    @torch.no_grad()
    def examples(
        self,
        images: Images,
        views: list[View],
        context: Context,
        transform: Transform | None = None,
    ) -> Iterator[Example]:
        self.eval()
        extractor, device = self._parts[0], self._parts[2].weight.device
        weights = sum(float(p.sum()) for p in extractor.parameters())
        identity = type(extractor).__name__, weights, images.spec
        for view in context.track(views, f"{context.label}: features", len(views)):
            row = images.rows[view.row]
            batch = turned(images.batch([view.row]), view.turn).to(device)
            if transform and view.is_extra:
                features = self.describe(batch := transform(batch))[0]
            elif (known := _MEMORY.get(key := (identity, row.id, view.turn))) is not None:
                features = known
            else:
                features = _MEMORY[key] = self.describe(batch)[0]
            mask = batch.masks[0].bool().cpu() if row.mask_id and batch.masks is not None else None
            yield Example(view, row.label, features, mask)


def fit_frozen(options: Frozen, model: FrozenModel, lesson: Lesson, context: Context) -> None:
    images = lesson.train
    most = min(model.most_turns, TURNS["turns" if len(set(images.spec.size)) == 1 else "flips"])
    turns = min(most, TURNS.get(options.symmetry, most))
    transform = lesson.transform if lesson.is_transformed else None
    views = plan_views(images, options.images, turns, TURNS["turns"] if transform else turns)
    examples = list(model.examples(images, views, context, transform))

    def allowed(limit: int) -> list[Example]:
        return [example for example in examples if example.view.turn < limit]

    shift = torch.zeros(len(images.classes))
    if folds := _folds(images, examples):
        limits = (
            [n for n in TURNS.values() if n <= turns] if options.symmetry == "auto" else [turns]
        )
        tried = context.track(limits, f"{context.label}: cross-validating", len(limits))
        trials = {limit: _calibrated(model, images, allowed(limit), folds) for limit in tried}
        best = max(score for score, _ in trials.values())
        turns = max(n for n, (score, _) in trials.items() if score >= best - CLEARLY_BETTER)
        shift = trials[turns][1]
    model.learn(allowed(turns), images)
    with torch.no_grad():
        bias = model.get_parameter("head.bias")
        bias.add_(shift.to(bias.device))


def _folds(images: Images, examples: list[Example]) -> list[list[Example]]:
    """Plain views of real photos, in folds of whole parts. None if a class has too few parts."""
    real = [e for e in examples if not e.view.is_extra and images.rows[e.view.row].origin == "real"]
    parts = [
        list(dict.fromkeys(images.rows[e.view.row].group for e in real if e.label == label))
        for label in range(len(images.classes))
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
) -> tuple[float, Tensor]:
    """The macro-F1 on parts left out in turn, and the shift of the logits that gives it."""
    held_logits = []
    for held in folds:
        parts = {images.rows[example.view.row].group for example in held}
        sources = images.where(lambda row: row.origin == "real" and row.group in parts).sources  # noqa: B023
        rest = [e for e in examples if sources.isdisjoint(images.rows[e.view.row].sources)]
        model.learn(rest, images)
        with torch.no_grad():
            held_logits.append(model.head(model.summarise(e.features for e in held)).cpu())
    logits = torch.cat(held_logits)
    labels = torch.tensor([example.label for held in folds for example in held])
    shifts = SHIFTS[:, None] * model.leaning(images)
    scores = torch.stack([_macro_f1((logits + shift).argmax(1), labels) for shift in shifts])
    # Smoothed, since on a few parts the single best shift is mostly luck.
    nearness = (-(((SHIFTS[:, None] - SHIFTS) / 0.1) ** 2) / 2).softmax(1)
    smooth = nearness @ scores - 1e-3 * SHIFTS.abs()
    return float(smooth.max()), shifts[smooth.argmax()]


def _macro_f1(predicted: Tensor, labels: Tensor) -> Tensor:
    classes = int(labels.max()) + 1
    hits, said, true = (
        t.bincount(minlength=classes)[:classes]
        for t in (labels[predicted == labels], predicted, labels)
    )
    return (2 * hits / (said + true).clamp(min=1)).mean()
