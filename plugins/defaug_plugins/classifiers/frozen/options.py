"""The options of `probe` and `locator`."""

from __future__ import annotations

from abc import abstractmethod
from statistics import median
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from defaug import Classifier, ImageSpec, InputError, LocalPath, Setup

if TYPE_CHECKING:
    from defaug import ClassifierModel, Context, Images, Lesson
    from defaug_plugins.classifiers.frozen.fitting import FrozenModel

Symmetry = Literal["auto", "turns", "flips", "none"]
_SYMMETRY = (
    "Which views of a photo show its class: flips, or also quarter turns. `auto` drops those that "
    "do worse across the training parts."
)
_IMAGES = "The most training images to look at, views included."


class Frozen(Classifier):
    unused: ClassVar[tuple[str, ...]] = ("epochs", "schedule", "balanced", "keep")

    model: str = Field(
        "vit_small_patch14_dinov2.lvd142m", description="A vision transformer's name in timm."
    )
    weights: LocalPath | None = Field(None, description="A local file of its weights.")
    symmetry: Symmetry = Field("auto", description=_SYMMETRY)
    images: int = Field(3000, ge=2, description=_IMAGES)

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for key in self.unused:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` does not apply to {self.name}")
        return self

    @abstractmethod
    def network(self, spec: ImageSpec, classes: int, pretrained: bool) -> FrozenModel: ...

    def check(self, setup: Setup) -> None:
        import torch

        with torch.random.fork_rng([]):
            self.build(setup.train.spec, len(setup.train.classes))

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
    """For small defects: learns from masks to judge each patch, and reports the worst few."""

    name: ClassVar[str] = "locator"

    detail_model: str = Field(
        "resnet18.a1_in1k", description="A timm CNN, whose early layers add fine detail."
    )
    detail_weights: LocalPath | None = Field(None, description="A local file of its weights.")
    images: int = Field(1200, ge=2, description=_IMAGES)
    steps: int = Field(600, ge=1, description="Updates of the patch classifier.")
    batch_size: int = Field(256, ge=2, description="Patches in each update.")

    def check(self, setup: Setup) -> None:
        if lacking := unmarked_defects(setup.train, defect_shares(setup.train)):
            raise InputError(
                f"needs masks or boxes for '{lacking[-1]}'. Without them, use `probe`."
            )
        super().check(setup)

    def network(self, spec: ImageSpec, classes: int, pretrained: bool) -> FrozenModel:
        from defaug_plugins.classifiers.frozen.locator import LocatorModel

        return LocatorModel(self, spec, classes, pretrained)


def defect_shares(images: Images) -> list[float]:
    """For each class, the median share of a photo that is marked as a defect, or else 0."""
    shares = []
    for label in range(len(images.classes)):
        batches = images.of_class(label).where(lambda row: bool(row.mask_id)).batches()
        covered = [
            s for b in batches if b.masks is not None for s in b.masks.mean((1, 2, 3)).tolist()
        ]
        shares.append(median([share for share in covered if share] or [0.0]))
    return shares


def unmarked_defects(images: Images, shares: list[float]) -> list[str]:
    """The classes without masks, less the one that remains when nothing is found."""
    bare = [label for label, share in enumerate(shares) if not share]
    lacking = bare[1:] if images.good is None else [label for label in bare if label != images.good]
    return [images.classes[label] for label in lacking]
