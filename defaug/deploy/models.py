"""The models in a run's folder."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from safetensors import SafetensorError

from defaug.errors import InputError
from defaug.interfaces.models import ClassifierModel, GeneratorModel, Model
from defaug.measure.inspector import Inspector
from defaug.plan.jobs import restore
from defaug.runs.folder import RunFolder
from defaug.runs.record import ModelRecord
from defaug.runtime.device import Runtime

M = TypeVar("M", bound=Model)


def load_model(run: RunFolder, place: str, build: Callable[[], M], runtime: Runtime) -> M:
    try:
        return restore(build, run.folder / place, runtime)
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{run.folder / place}: cannot be loaded: {cause}") from None


def load_inspector(run: RunFolder, runtime: Runtime) -> Inspector:
    record, recipe = run.record, run.part_of_recipe(classifier=True)
    if not ((classifier := recipe.classifier) and record.classifier and record.classifier.folder):
        raise InputError(f"{run.folder}: this run trained no classifier.")

    def build() -> ClassifierModel:
        return classifier.rebuild(record.spec, len(record.classes))

    model = load_model(run, record.classifier.folder, build, runtime)
    runtime.arrange(model)
    return Inspector(model, record.spec, recipe.data.crop, record.good, record.threshold)


def load_generators(
    run: RunFolder, runtime: Runtime
) -> list[tuple[ModelRecord, Callable[[], GeneratorModel]]]:
    """Each stored generator's record, and a function that loads it."""
    record = run.record
    if not (entries := [entry for entry in record.generators if entry.folder]):
        why = "has keep_weights: false" if record.generators else "has no generator"
        raise InputError(f"{run.folder}: its recipe {why}.")
    plugins = {n: run.part_of_recipe(stage=n).generators[0] for n in {e.place for e in entries}}

    def load(entry: ModelRecord) -> GeneratorModel:
        build = partial(plugins[entry.place].build, record.spec, len(record.classes))
        return load_model(run, entry.folder or "", build, runtime)

    return [(entry, partial(load, entry)) for entry in entries]
