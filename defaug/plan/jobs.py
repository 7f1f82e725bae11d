"""A fit as a cached, resumable job."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from defaug.documents import read_json
from defaug.interfaces.component import Learner
from defaug.interfaces.models import Model
from defaug.runs.record import FitRecord
from defaug.runtime import team
from defaug.runtime.cache import cached
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime, naming_what_to_lower

M = TypeVar("M", bound=Model)
MODEL = "model"
RECORD = "fit.json"


@dataclass(frozen=True)
class Fitted:
    """A cache entry with a fit's record, its pictures and, unless dropped, its weights."""

    folder: Path
    stage: str
    sources: frozenset[str]
    labels: tuple[int, ...] = ()
    """The classes that a generator's model makes."""
    shown: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def record(self) -> FitRecord:
        return FitRecord.model_validate(read_json(self.folder / RECORD))


def _save(model: Model, runtime: Runtime, folder: Path) -> None:
    shutil.rmtree(folder / MODEL, ignore_errors=True)
    (folder / MODEL).mkdir()
    model.save(folder / MODEL)


@dataclass(frozen=True)
class Job(Generic[M]):
    """It can be sent to another process."""

    key: str
    label: str
    seed: int
    runtime: Runtime
    plugin: Learner
    build: Callable[[], M]
    train: Callable[[M, Context], None]
    keep: Callable[[M, Runtime, Path], None] = _save
    """Stores what is wanted of the fitted model."""

    def result(self) -> Path:
        return cached("fits", self.key, self._fit_in)

    def fit(self, context: Context) -> M:
        sizes = [key for key in ("images", "batch_size") if hasattr(self.plugin, key)]
        with self.runtime.seeded(self.seed), naming_what_to_lower(self.label, *sizes[:1]):
            model = self.build().to(self.runtime.device)
            self.train(model, context)
        return model.eval()

    def _fit_in(self, folder: Path) -> None:
        """Fit, going on from any checkpoint in `folder`."""
        runtime = replace(self.runtime, processes=team.size() if self.plugin.data_parallel else 1)

        def context(place: Path | None) -> Context:
            return Context(runtime, self.seed, self.label, place, self.plugin.minutes)

        if runtime.processes > 1:
            team.order(lambda: self.fit(context(None)))
        start = time.perf_counter()
        model = self.fit(mine := context(folder))
        record = FitRecord(
            label=self.label,
            seconds=mine.earlier_seconds + time.perf_counter() - start,
            parameters=sum(parameter.numel() for parameter in model.parameters()),
            curves=mine.curves,
            stopped=mine.stopped,
            runtime=str(runtime),
        )
        (folder / RECORD).write_text(record.model_dump_json(), "utf-8")
        self.keep(model, self.runtime, folder)


def restore(build: Callable[[], M], folder: Path, runtime: Runtime) -> M:
    with runtime.seeded(0):  # building draws initial weights, which must not disturb the caller
        model = build()
    model.load(folder)
    return model.to(runtime.device).eval()
