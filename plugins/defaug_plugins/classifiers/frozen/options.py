"""The options of `probe` and `locator`."""

from __future__ import annotations

from abc import abstractmethod
from statistics import median
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from defaug import Classifier, ImageSpec, InputError, LocalPath, Setup, suggest

if TYPE_CHECKING:
    from defaug import ClassifierModel, Context, Images, Lesson
    from defaug_plugins.classifiers.frozen.fitting import FrozenModel

Anchor = Literal["height", "width", "sum"]
Symmetry = Literal["auto", "turns", "flips", "none"]
_SYMMETRY = (
    "Which views of a photo show its class: flips, or also quarter turns. `auto` drops those that "
    "do worse across the training parts."
)
_IMAGES = "The most training images to look at, views included."


class Frozen(Classifier):
    unused: ClassVar[tuple[str, ...]] = ("epochs", "schedule", "balanced", "keep", "minutes")

    model: str = Field(
        "vit_small_patch14_dinov2.lvd142m", description="A vision transformer's name in timm."
    )
    weights: LocalPath | None = Field(None, description="A local file of its weights.")
    symmetry: Symmetry = Field("auto", description=_SYMMETRY)
    images: int = Field(3000, ge=2, description=_IMAGES)

    @abstractmethod
    def network(self, spec: ImageSpec, classes: int, pretrained: bool) -> FrozenModel: ...

    def check(self, setup: Setup) -> None:
        import torch

        with torch.random.fork_rng([]):
            self.build(setup.train.spec, len(setup.train.classes))

    def validation_use(self) -> Literal["none"]:
        return "none"  # it cross-validates across the training parts instead

    def build(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        return self.network(spec, classes, pretrained=True)

    def rebuild(self, spec: ImageSpec, classes: int) -> ClassifierModel:
        return self.network(spec, classes, pretrained=False)

    def fit(self, model: ClassifierModel, lesson: Lesson, context: Context) -> None:
        from defaug_plugins.classifiers.frozen.fitting import FrozenModel, fit_frozen

        assert isinstance(model, FrozenModel)
        fit_frozen(self, model, lesson, context)


class Probe(Frozen):
    """Logistic regression on texture statistics from three depths of a frozen DINOv2."""

    name: ClassVar[str] = "probe"
    unused: ClassVar[tuple[str, ...]] = (*Frozen.unused, "batch_size", "learning_rate")

    steps: int = Field(60, ge=1, description="L-BFGS iterations.")
    weight_decay: float = Field(1e-5, ge=0, description="The weight of the L2 penalty.")

    def network(self, spec: ImageSpec, classes: int, pretrained: bool) -> FrozenModel:
        from defaug_plugins.classifiers.frozen.probe import ProbeModel

        return ProbeModel(self, spec, classes, pretrained)


class Locator(Frozen):
    """Learns to judge each patch, with or without masks, and reports the worst few."""

    name: ClassVar[str] = "locator"

    detail_model: str = Field(
        "resnet18.a1_in1k", description="A timm CNN, whose early layers add fine detail."
    )
    detail_weights: LocalPath | None = Field(None, description="A local file of its weights.")
    clean: str | None = Field(
        None,
        description="The class without defects. By default, the run's good class.",
    )
    overview: bool = Field(
        False, description="Also judge the photo as a whole. Cross-validation sets that share."
    )
    surroundings: bool = Field(False, description="Judge each patch together with its neighbours.")
    keep_shape: Anchor | None = Field(
        None,
        description="Instead of stretching a photo, match only this length to `data.size`. `sum` "
        "is the height plus the width.",
    )
    images: int = Field(1500, ge=2, description=_IMAGES)
    steps: int = Field(600, ge=1, description="Updates of the patch classifier.")
    batch_size: int = Field(256, ge=2, description="Patches in each update.")

    def check(self, setup: Setup) -> None:
        train = setup.train
        if self.clean is not None and self.clean not in train.classes:
            hint = suggest(self.clean, train.classes)
            raise InputError(f"clean: no class is named '{self.clean}'. {hint}")
        if train.good is not None and self.clean_class(train) != train.good:
            raise InputError(f"clean: is not the good class, '{train.classes[train.good]}'.")
        if self.clean_class(train) is None and 0 in (shares := defect_shares(train)):
            raise InputError(
                f"needs masks or boxes for '{train.classes[shares.index(0)]}', or data.good to "
                "name the class without defects. With neither, use `probe`."
            )
        super().check(setup)

    def clean_class(self, images: Images) -> int | None:
        if self.clean is not None:
            return images.classes.index(self.clean)
        return images.good

    def network(self, spec: ImageSpec, classes: int, pretrained: bool) -> FrozenModel:
        from defaug_plugins.classifiers.frozen.locator import LocatorModel

        return LocatorModel(self, spec, classes, pretrained)


def defect_shares(images: Images) -> list[float]:
    """For each class, the median share of a photo that is marked as a defect, or else 0."""
    shares: list[list[float]] = [[] for _ in images.classes]
    for row in images.rows:
        if defects := row.defects():
            for label in set(defects.labels.tolist()) - {images.good}:
                shares[label].append(defects.of_class(label).share)
    return [median(mine or [0.0]) for mine in shares]


def anchored(anchor: Anchor, height: int, width: int) -> int:
    return {"height": height, "width": width, "sum": height + width}[anchor]
