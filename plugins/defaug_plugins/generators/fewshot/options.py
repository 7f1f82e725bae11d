"""The options of `fewshot-gan`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from defaug import ImageSpec, LocalPath, Setup
from defaug_plugins.generators.gan.options import GAN, inherited
from defaug_plugins.generators.photos import MostPhotos

if TYPE_CHECKING:
    from torch import nn

    from defaug import GeneratorModel


class FewshotGAN(GAN):
    """The best GAN on few photos: it repaints a moved sketch of a photo, and keeps its mask."""

    name: ClassVar[str] = "fewshot-gan"
    unused: ClassVar[tuple[str, ...]] = (
        *("preset", "latent", "noise", "closeness", "upsample", "noise_layers"),
    )

    model: str = Field(
        "resnet18.a1_in1k", description="The timm CNN on whose frozen features the critic judges."
    )
    weights: LocalPath | None = Field(None, description="A local file of its weights.")
    coarseness: Literal[4, 8, 16] | None = Field(
        None, description="The pixels across one cell of a sketch. By default it follows the size."
    )
    crop: int = Field(64, ge=32, description="The side of the crops that it trains on.")
    photos: MostPhotos = 128
    horizontal_flip: bool = Field(True, description="Mirror half of the sketches left to right.")
    vertical_flip: bool = Field(True, description="Mirror half of the sketches top to bottom.")
    move: float = Field(
        0.1, ge=0, le=0.5, description="A sketch's largest shift and stretch, as a share of a side."
    )
    bend: float = Field(0.007, ge=0, le=0.1, description="Its typical bend, as a share of a side.")

    steps: int = inherited("steps", 2000)
    batch_size: int = inherited("batch_size", 8)
    width: int = inherited("width", 96)
    loss: Literal["bce", "hinge", "wasserstein"] = inherited("loss", "hinge")
    r1: float = inherited("r1", 0)
    sharpen: float = inherited("sharpen", 0)
    augment: tuple[Literal["light", "shift", "cutout"], ...] = inherited("augment", ())
    anchor: float = Field(2, ge=0, description="The weight of keeping to the sketch.")

    def cell(self, spec: ImageSpec) -> int:
        side = min(spec.size)
        return self.coarseness or (4 if side < 96 else 8 if side < 384 else 16)

    def check(self, setup: Setup) -> None:
        import torch

        super().check(setup)
        with torch.random.fork_rng([]):
            self.networks(setup.train.spec, 1)

    def networks(self, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
        from defaug_plugins.generators.fewshot.networks import FeatureCritic, Painter

        return Painter(self, spec, classes), FeatureCritic(self, spec, classes)

    def repays_compiling(self, spec: ImageSpec, steps: int) -> bool:
        return super().repays_compiling(ImageSpec(self.crop, self.crop), steps)

    def build(self, spec: ImageSpec, classes: int) -> GeneratorModel:
        from defaug_plugins.generators.fewshot.model import FewshotModel

        return FewshotModel(self, spec, classes if self.per == "all" else 1)
