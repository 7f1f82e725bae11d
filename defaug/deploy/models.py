"""The models in a run's folder."""

from collections.abc import Callable
from typing import TypeVar

from safetensors import SafetensorError
from torch import Tensor

from defaug.errors import InputError
from defaug.interfaces.models import ClassifierModel, Model
from defaug.run.fits import restore
from defaug.run.folder import RunFolder
from defaug.runtime.device import Runtime
from defaug.samples.pixels import Array, resize_stored, to_unit
from defaug.samples.spec import ImageSpec

M = TypeVar("M", bound=Model)


def load_model(run: RunFolder, place: str, build: Callable[[], M], runtime: Runtime) -> M:
    try:
        return restore(build, run.folder / place, runtime)
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{run.folder / place}: cannot be loaded: {cause}") from None


def seen_size(model: ClassifierModel, spec: ImageSpec, height: int, width: int) -> tuple[int, int]:
    return model.size_for(height, width) if model.size_for else spec.size


def as_seen(model: ClassifierModel, spec: ImageSpec, pixels: Array) -> Tensor:
    """One stored (C, H, W) photo as the model's batch of one."""
    return to_unit(resize_stored(pixels, seen_size(model, spec, *pixels.shape[1:]))[None], spec)


def load_classifier(run: RunFolder, runtime: Runtime) -> ClassifierModel:
    record, classifier = run.record, run.recipe.classifier
    if not (classifier and record.classifier and record.classifier.folder):
        raise InputError(f"{run.folder}: this run trained no classifier.")

    def build() -> ClassifierModel:
        return classifier.rebuild(record.spec, len(record.classes))

    return load_model(run, record.classifier.folder, build, runtime)
