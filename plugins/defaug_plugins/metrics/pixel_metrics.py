"""The metrics that compare pixels, and so need no network."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from defaug import InputError, Setup
from defaug_plugins.metrics.image_metric import ImageMetric
from defaug_plugins.metrics.scoring import Scorer

if TYPE_CHECKING:
    from defaug import Evidence

SSIM_WINDOW = 11


class SSIM(ImageMetric):
    """Structural similarity of each image to the most similar real photo of its class."""

    name: ClassVar[str] = "ssim"

    shortlist: int | None = Field(
        16,
        ge=1,
        description="Photos that each image is compared with in full, chosen by an estimate of "
        "SSIM when its class has more. `null` compares every pair.",
    )

    def least(self) -> int:
        return 1

    def check(self, setup: Setup) -> None:
        super().check(setup)
        height, width = setup.train.spec.size
        if min(height, width) < SSIM_WINDOW:
            raise InputError(
                f"{self.name}: images of {height} × {width} px are smaller than its "
                f"{SSIM_WINDOW} px window. Raise `data.size`, or remove this metric."
            )

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.similarity import SimilarityScorer

        return SimilarityScorer(self.shortlist, evidence.context)


class Copying(ImageMetric):
    """Flags a generator that copies its training photos, or that repeats one image."""

    name: ClassVar[str] = "copying"

    copy_ratio: float = Field(
        0.5,
        gt=0,
        le=1,
        description="An image copies its nearest photo when their distance is at most this share "
        "of the distance from that photo to the nearest one of another part.",
    )
    collapse_ratio: float = Field(
        0.2, gt=0, le=1, description="A class has collapsed when its `variety` is below this."
    )

    def least(self) -> int:
        return 1

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if len({row.group for row in setup.train.rows}) < 2:
            raise InputError(
                f"{self.name}: needs training photos of 2 or more parts, to learn how far apart "
                "real parts are, and there is 1. Add photos, or remove this metric."
            )

    def scorer(self, evidence: Evidence) -> Scorer:
        from defaug_plugins.metrics.copying import CopyingScorer

        return CopyingScorer(self.copy_ratio, self.collapse_ratio, evidence.context)
