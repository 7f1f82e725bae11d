"""Classifiers map images to logits."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from defaug.interfaces.loop import Loop
from defaug.samples.spec import ImageSpec

if TYPE_CHECKING:
    from defaug.interfaces.models import ClassifierModel, Lesson
    from defaug.runtime.context import Context


class Classifier(Loop):
    """Builds a network, which the core's loop trains unless `fit` is overridden."""

    kind: ClassVar[str] = "classifier"

    @abstractmethod
    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        """A network that is ready to train."""

    def rebuild(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        """The same network, about to receive saved weights. It must download nothing."""
        return self.build(spec, classes)

    def validation_use(self) -> Literal["choice", "curves", "none"]:
        """What a fit does with validation photos. By default, only a choice gets any."""
        chooses = self.keep == "best" or self.minutes or type(self).fit is not Classifier.fit
        return "choice" if chooses else "curves"

    def fit(self, model: ClassifierModel, lesson: Lesson, context: Context) -> None:
        """Train `model` in place."""
        from defaug.interfaces.training import train_classifier

        train_classifier(self, model, lesson, context)
