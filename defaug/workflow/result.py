"""A finished run, opened from its folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from defaug.interfaces.metric import Score
from defaug.run.folder import RunFolder

if TYPE_CHECKING:
    from defaug.deploy.predict import Prediction
    from defaug.samples.images import Images

AnyPath = str | os.PathLike[str]


class Result(RunFolder):
    """It needs neither the cache nor the network, and its folder may have been moved."""

    def __repr__(self) -> str:
        from defaug.report.summary import as_text, run_summary

        return as_text(run_summary(self.record))

    def _repr_html_(self) -> str:
        from defaug.report.run_page import notebook_view

        return notebook_view(self.record, self.folder)

    @property
    def scores(self) -> dict[str, Score]:
        return self.record.metrics

    @cached_property
    def dataset(self) -> Images:
        """The expanded training set: a torch `Dataset` of (pixels, label)."""
        from defaug.data.load import load_images
        from defaug.samples.images import Images

        spec, classes = self.record.spec, tuple(self.record.classes)
        photos = load_images(
            self.folder / "dataset", size=spec.size, layout="folders", find_parts=False
        )
        return Images(spec, classes, photos.rows, self.record.good)

    def predict(
        self, paths: AnyPath | Iterable[AnyPath], device: str = "auto"
    ) -> Iterator[Prediction]:
        """Classify photos, folders of photos, or the photos in a CSV, as a stream."""
        from defaug.deploy.predict import predict

        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        return predict(self, [Path(path) for path in several], device)

    def generate(
        self,
        count: int,
        out: AnyPath,
        *,
        seed: int = 0,
        device: str = "auto",
        overwrite: bool = False,
    ) -> None:
        """Write `count` new images of each class."""
        from defaug.deploy.generate import generate

        generate(self, count, Path(out), seed, device, overwrite)

    def export(self, path: AnyPath) -> float:
        """Write the classifier as ONNX, and return its largest difference from torch's scores."""
        from defaug.deploy.export import export_onnx

        return export_onnx(self, Path(path))
