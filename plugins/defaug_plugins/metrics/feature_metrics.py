"""The metrics that look at images through a network."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from defaug import InputError, LocalPath, Need, Setup
from defaug_plugins.metrics.image_metric import ImageMetric
from defaug_plugins.metrics.scoring import Scorer

if TYPE_CHECKING:
    from defaug import Evidence
    from defaug_plugins.metrics.features import Features

OWN_FEATURES = ("classifier", "judge")


class FeatureMetric(ImageMetric):
    """An image metric on the features of a chosen network."""

    uses_logits: ClassVar[bool] = False

    features: str = Field(
        "inception",
        description="`inception`, `classifier` (the run's own), `judge` (that classifier trained "
        "without the generators), or any timm model's name.",
    )
    weights: LocalPath | None = Field(
        None, description="A local weights file for Inception or the timm model, not to download."
    )

    def needs(self) -> set[Need]:
        return {"generated", "classifier"} if self.features in OWN_FEATURES else {"generated"}

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if self.features in OWN_FEATURES:
            if self.weights:
                raise InputError(
                    f"{self.name}: `weights` has no use with `features: {self.features}`, which "
                    "the run trains. Remove it, or name the network that the file is for."
                )
            return
        from defaug_plugins.metrics.networks import load_network

        try:
            network = load_network(self.features, self.weights)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        if self.uses_logits and not network.has_logits:
            raise InputError(
                f"{self.name}: features: '{self.features}' has no logits with these weights. "
                "Choose a model with a classification head, such as 'resnet18', or 'judge'."
            )

    def _features(self, evidence: Evidence) -> Features:
        from defaug_plugins.metrics.features import Features

        key = (Features, self.features, self.weights)
        return evidence.once(key, lambda: Features(self.features, self.weights, evidence))


class InceptionScore(FeatureMetric):
    """Inception score: how clearly, and how evenly, the images fall into classes."""

    name: ClassVar[str] = "is"
    uses_logits: ClassVar[bool] = True

    splits: int = Field(
        10, ge=1, description="Subsets behind the mean and spread; fewer if one would be under 10."
    )

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.inception_score import OwnClassesScorer, PlainScorer

        kind = OwnClassesScorer if self.features in OWN_FEATURES else PlainScorer
        return kind(self._features(evidence), self.splits)


class FID(FeatureMetric):
    """Fréchet distance between generated and real features. Lower is closer."""

    name: ClassVar[str] = "fid"

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.distances import DistanceScorer, frechet

        return DistanceScorer(self._features(evidence), ("fid",), frechet)


class KID(FeatureMetric):
    """Kernel distance between generated and real features, unbiased on small sets."""

    name: ClassVar[str] = "kid"

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.distances import DistanceScorer, kernel_distance

        return DistanceScorer(self._features(evidence), ("kid",), kernel_distance)


class PrecisionRecall(FeatureMetric):
    """The share of images that look real, and the share of real photos that they cover."""

    name: ClassVar[str] = "precision-recall"

    neighbours: int = Field(
        3, ge=1, description="An image's neighbourhood reaches this many others of its own set."
    )

    def least(self) -> int:
        return self.neighbours + 1

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.distances import DistanceScorer, precision_recall

        return DistanceScorer(
            self._features(evidence),
            ("precision", "recall"),
            lambda images, real: precision_recall(images, real, self.neighbours),
        )
