"""The Inception score, on an outside network's classes or on the run's own."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch_fidelity import KEY_METRIC_ISC_MEAN, KEY_METRIC_ISC_STD
from torch_fidelity.metric_isc import isc_features_to_metric

from defaug import Evidence, Images, Score
from defaug_plugins.metrics.classification import confusion
from defaug_plugins.metrics.features import Features
from defaug_plugins.metrics.reference import draw
from defaug_plugins.metrics.scoring import Comparison, Scorer
from defaug_plugins.metrics.values import Unmeasurable, Values

SPLIT_SIZE = 10  # a split's score cannot exceed its size
LOG_FLOOR = -500  # below this a probability rounds to 0, and its logarithm makes the score NaN


class PlainScorer(Scorer):
    keys: tuple[str, ...] = ("is", "spread")
    needs_real_of_class = False

    def __init__(self, features: Features, splits: int) -> None:
        self.basis = features.basis
        self._features = features
        self._splits = splits

    def figures(self, comparison: Comparison) -> Values:
        return self._score(self._features.logits(comparison.images), shuffle=True)

    def annotate(self, score: Score, evidence: Evidence) -> None:
        pairs = (("is", "spread"), ("reference", "spread_reference"))
        scopes = (score.values, *score.per_class.values())
        if any(v[mean] and v[spread] is None for v in scopes for mean, spread in pairs):
            score.notes.append(f"A spread needs 2 or more splits of {SPLIT_SIZE} images.")

    def _score(self, logits: Tensor, *, shuffle: bool) -> Values:
        splits = max(1, min(self._splits, len(logits) // SPLIT_SIZE))
        result = isc_features_to_metric(logits.log_softmax(1).clamp(min=LOG_FLOOR), splits, shuffle)
        spread = result[KEY_METRIC_ISC_STD] if splits > 1 else None
        return {"is": result[KEY_METRIC_ISC_MEAN], "spread": spread}


class OwnClassesScorer(PlainScorer):
    """The logits are the run's classes, so an image can also be right or wrong."""

    keys = ("is", "spread", "accuracy")

    def figures(self, comparison: Comparison) -> Values:
        images, label = comparison.images, comparison.label
        hits = self._features.logits(images).argmax(1) == images.labels
        score = super().figures(comparison) if label is None else self._two_way(comparison, label)
        return score | {"accuracy": float(hits.double().mean())}

    def annotate(self, score: Score, evidence: Evidence) -> None:
        super().annotate(score, evidence)
        generated = evidence.generated
        with suppress(Unmeasurable):  # already in the notes
            matrix = confusion(generated, self._features.logits(generated).argmax(1))
            details: dict[str, Any] = {"classes": list(generated.classes), "confusion": matrix}
            score.details.update(details)
        if self._features.name == "classifier":
            score.notes.append(
                "The classifier may have trained on the generated images, which flatters them. "
                "`features: judge` has never seen them."
            )

    def _two_way(self, comparison: Comparison, label: int) -> Values:
        """A class alone scores 1 however good it is, so it is paired with as many others."""
        good = comparison.all_real.good
        classes = range(len(comparison.all_real.classes))
        rivals = [c for c in classes if c != label] if good in (None, label) else [good]

        def of_rivals(images: Images) -> Images:
            return images.where(lambda row: row.label in rivals)

        others = of_rivals(comparison.all_images) or of_rivals(comparison.all_real)
        if not others:
            raise Unmeasurable("there are no images of another class to set it against")
        count = min(len(comparison.images), len(others))
        sides = [self._features.logits(draw(side, count)) for side in (comparison.images, others)]
        logits = torch.stack(sides, 1).flatten(0, 1)  # alternating, so that each split is balanced
        two_way = torch.stack([logits[:, label], logits[:, rivals].logsumexp(1)], 1)
        return self._score(two_way, shuffle=False)
