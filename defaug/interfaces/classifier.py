"""Classifiers map images to logits."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from defaug.interfaces.component import Learner
from defaug.samples.spec import ImageSpec

if TYPE_CHECKING:
    from defaug.interfaces.models import ClassifierModel, Lesson
    from defaug.runtime.context import Context


class Classifier(Learner):
    """Builds a network, which the core's loop trains unless `fit` is overridden."""

    kind: ClassVar[str] = "classifier"

    steps: int = Field(400, ge=1, description="Updates, whatever the size of the training set.")
    epochs: int | None = Field(
        None, ge=1, description="Passes over the training set. When given, it replaces `steps`."
    )
    batch_size: int = Field(32, ge=2, description="Images in each update.")
    learning_rate: float = Field(1e-3, gt=0, description="AdamW's highest learning rate.")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's weight decay.")
    schedule: Literal["cosine", "constant"] = Field(
        "cosine", description="`cosine` warms up over a tenth of the steps, then decays to zero."
    )
    balanced: bool = Field(True, description="Draw every class equally often.")
    keep: Literal["last", "best"] = Field(
        "last", description="The last weights, or those with the lowest validation loss."
    )

    @abstractmethod
    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        """A network that is ready to train."""

    def rebuild(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        """The same network, about to receive saved weights. It must download nothing."""
        return self.build(spec, classes)

    def fit(self, model: ClassifierModel, lesson: Lesson, context: Context) -> None:
        """Train `model` in place."""
        from defaug.interfaces.training import train_classifier

        train_classifier(self, model, lesson, context)
