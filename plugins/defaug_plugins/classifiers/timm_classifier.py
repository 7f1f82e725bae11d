"""The `timm` plugin's options."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from defaug import Classifier, ImageSpec, LocalPath, Setup

if TYPE_CHECKING:
    from defaug import ClassifierModel, Context, Lesson

RATE = 1e-3
GENTLE_RATE = 3e-5


class Timm(Classifier):
    """Any timm model, fine-tuned from its published weights or from a local file."""

    name: ClassVar[str] = "timm"

    model: str = Field("resnet18.a1_in1k", min_length=1, description="The model's name in timm.")
    pretrained: bool = Field(
        True, description="Start from trained weights, downloaded once unless `weights` is given."
    )
    weights: LocalPath | None = Field(
        None, description="A safetensors or torch file with the model's state dict."
    )
    learning_rate: float | None = Field(  # type: ignore[assignment]
        None,
        gt=0,
        description=f"AdamW's highest learning rate. By default {RATE:g} from scratch or for a "
        f"batch-norm CNN, and {GENTLE_RATE:g} for other pretrained models, such as a ViT.",
    )

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if self.weights and not self.pretrained:
            raise ValueError("`pretrained: false` would ignore `weights`. Remove one of them.")
        return self

    def check(self, setup: Setup) -> None:
        from defaug_plugins.classifiers.timm_network import rehearse

        rehearse(self.model, setup.train.spec, self.weights or self.pretrained)

    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        from defaug_plugins.classifiers.timm_network import timm_network

        return timm_network(self.model, spec, classes, self.weights or self.pretrained)

    def rebuild(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        return self.replace(pretrained=False, weights=None).build(spec, classes)

    def fit(self, model: ClassifierModel, lesson: Lesson, context: Context) -> None:
        from defaug_plugins.classifiers.timm_network import is_batch_norm_cnn

        usual = GENTLE_RATE if self.pretrained and not is_batch_norm_cnn(model) else RATE
        settled = self.replace(learning_rate=self.learning_rate or usual)
        Classifier.fit(settled, model, lesson, context)
