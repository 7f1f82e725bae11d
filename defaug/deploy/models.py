"""The models in a run's folder."""

from collections.abc import Callable
from typing import TypeVar

from safetensors import SafetensorError

from defaug.errors import InputError
from defaug.interfaces.models import ClassifierModel, Model
from defaug.run.fits import restore
from defaug.run.result import Result
from defaug.runtime.device import Runtime

M = TypeVar("M", bound=Model)


def load_model(result: Result, place: str, build: Callable[[], M], runtime: Runtime) -> M:
    try:
        return restore(build, result.folder / place, runtime)
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{result.folder / place}: cannot be loaded: {cause}") from None


def load_classifier(result: Result, runtime: Runtime) -> ClassifierModel:
    record, classifier = result.record, result.recipe.classifier
    if not (classifier and record.classifier and record.classifier.folder):
        raise InputError(f"{result.folder}: this run trained no classifier.")

    def build() -> ClassifierModel:
        return classifier.rebuild(record.spec, len(record.classes))

    return load_model(result, record.classifier.folder, build, runtime)
