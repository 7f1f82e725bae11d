"""`Recipe`, and the `Result` of running one. Each method imports what it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from defaug.errors import InputError
from defaug.interfaces.metric import Score
from defaug.recipe.model import RecipeValue
from defaug.runs.folder import RunFolder

if TYPE_CHECKING:
    from defaug.data.load import Photos
    from defaug.deploy.predict import Prediction
    from defaug.runs.outgoing import Form
    from defaug.runs.study_record import Evaluation
    from defaug.samples.images import Images
    from defaug.workflow.synthesizer import Synthesizer

AnyPath = str | os.PathLike[str]
Adviser = Callable[["Recipe", "Images"], "Recipe"]


class Recipe(RecipeValue):
    """How to expand some photos, what to train on them, and what to measure."""

    def run(
        self,
        photos: Photos | AnyPath | None = None,
        out: AnyPath | None = None,
        *,
        overwrite: bool = False,
        scheduler: str | None = None,
    ) -> Result:
        """Run on `photos`, or on `data.path`, and write the results to the folder `out`."""
        from defaug.workflow.run import run

        folder = Path(out) if out else None
        return Result(run(self.on(photos), folder, overwrite=overwrite, scheduler=scheduler))


class Result(RunFolder):
    """A finished run. It needs neither the cache nor the network, and may have been moved."""

    def __repr__(self) -> str:
        from defaug.report.summary import as_text, run_summary

        return as_text(run_summary(self.record))

    def _repr_html_(self) -> str:
        from defaug.report.run_page import notebook_view

        return notebook_view(self.record, self.folder)

    @cached_property
    def recipe(self) -> Recipe:
        return self.whole_recipe(Recipe)

    @property
    def scores(self) -> dict[str, Score]:
        return self.record.metrics

    @cached_property
    def dataset(self) -> Images:
        """The expanded training set: a torch `Dataset` of (pixels, label).

        Its `for_detection()` gives boxes and masks instead.
        """
        from defaug.deploy.dataset import expanded_set

        return expanded_set(self)

    def predict(self, paths: Any, device: str = "auto") -> Iterator[Prediction]:
        """Classify files, folders, CSVs, arrays, tensors or Pillow images, as a stream."""
        from defaug.deploy.predict import predict

        return predict(self, paths, device)

    def evaluate(
        self,
        photos: Photos | AnyPath,
        *,
        against: Result | AnyPath | None = None,
        device: str = "auto",
        **options: Any,
    ) -> Evaluation:
        """Score the model on labelled photos, without those that it or `against` has seen.

        The other keywords are those of `load_images`.
        """
        from defaug.deploy.evaluate import evaluate

        other = Result(against) if isinstance(against, str | os.PathLike) else against
        source = os.fspath(photos) if isinstance(photos, os.PathLike) else photos
        return evaluate(self, source, other, device, options)

    def generate(
        self,
        count: int,
        out: AnyPath,
        *,
        format: Form = "folders",
        classes: Sequence[str] = (),
        seed: int = 0,
        device: str = "auto",
        overwrite: bool = False,
    ) -> None:
        """Write `count` new images of each class, or of each of `classes`."""
        from defaug.deploy.generate import generate

        chosen = [classes] if isinstance(classes, str) else classes
        generate(self, count, Path(out), format, chosen, seed, device, overwrite)

    def synthesizer(self, *, p: float = 1.0, classes: Sequence[str] = ()) -> Synthesizer:
        """The run's generators as a transform or, if it has none, its augmenters."""
        from defaug.workflow.synthesizer import Synthesizer

        return Synthesizer.from_run(self, p, classes)

    def export(self, path: AnyPath, *, overwrite: bool = False) -> float:
        """Write the classifier as ONNX, and return its largest difference from torch's scores."""
        from defaug.deploy.export import export_onnx

        return export_onnx(self, Path(path), overwrite)

    def export_dataset(self, out: AnyPath, format: Form, *, overwrite: bool = False) -> None:
        """Write the expanded set and the real held-out sides: `coco`, `yolo` or `yolo-polygons`."""
        from defaug.deploy.dataset import export_set

        if format not in ("coco", "yolo", "yolo-polygons"):
            raise InputError(f"format: give coco, yolo or yolo-polygons, not '{format}'.")
        export_set(self, Path(out), format, overwrite)
