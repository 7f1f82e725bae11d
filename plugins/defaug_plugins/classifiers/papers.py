"""The options of the papers' classifiers, which train from scratch."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from defaug import Classifier, ImageSpec, InputError, Setup

if TYPE_CHECKING:
    from defaug import ClassifierModel


class _FromScratch(Classifier):
    smallest: ClassVar[int]
    """The shortest side that outlasts the network's strides."""

    def check(self, setup: Setup) -> None:
        spec = setup.train.spec
        if min(spec.size) < self.smallest:
            raise InputError(
                f"{self.name}: images of {spec.height} × {spec.width} are too small. "
                f"Set data.size to {self.smallest} or more."
            )


class _WithoutNorms(_FromScratch):
    # The gear paper's rates, 1e-4 and 5e-5, are for 50 epochs rather than a few hundred steps.
    learning_rate: float = Field(
        3e-4, gt=0, description=Classifier.model_fields["learning_rate"].description
    )


class LeNet(_FromScratch):
    """The rawhide paper's LeNet: four small convolutions, and the quickest to train."""

    name: ClassVar[str] = "lenet"
    smallest: ClassVar[int] = 16

    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        from defaug_plugins.classifiers.lenet import lenet

        return lenet(spec, classes)


class LightVGG(_WithoutNorms):
    """The gear paper's light VGG, reconstructed to match its 5.76 million parameters."""

    name: ClassVar[str] = "light-vgg"
    smallest: ClassVar[int] = 16

    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        from defaug_plugins.classifiers.light_vgg import light_vgg

        return light_vgg(spec, classes)


class _VGG(_WithoutNorms):
    smallest: ClassVar[int] = 32

    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        from defaug_plugins.classifiers.vgg import vgg

        return vgg(self.name, spec, classes)


class VGG11(_VGG):
    """Plain VGG11 from scratch, a baseline of the gear paper."""

    name: ClassVar[str] = "vgg11"


class VGG16(_VGG):
    """Plain VGG16 from scratch, a baseline of the gear paper."""

    name: ClassVar[str] = "vgg16"
