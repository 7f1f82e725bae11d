"""A fit as a cached, resumable job."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from defaug.documents import read_json
from defaug.errors import TrainingError
from defaug.interfaces.models import Model
from defaug.run.record import FitRecord
from defaug.runtime.cache import cached
from defaug.runtime.context import CHECKPOINT, Context
from defaug.runtime.device import Runtime, is_out_of_memory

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

    @property
    def record(self) -> FitRecord:
        return FitRecord.model_validate(read_json(self.folder / RECORD))


@dataclass(frozen=True)
class Job(Generic[M]):
    key: str
    label: str
    seed: int
    runtime: Runtime
    build: Callable[[], M]
    train: Callable[[M, Context], None]

    def fit(self, context: Context) -> M:
        try:
            with self.runtime.seeded(self.seed):
                model = self.build().to(self.runtime.device)
                self.train(model, context)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise TrainingError(
                f"{self.label}: ran out of memory on {self.runtime.device}. Lower its batch_size, "
                "or data.size."
            ) from error
        return model.eval()

    def fit_in(self, folder: Path) -> M:
        """Fit, going on from any checkpoint in `folder`, and leave the record there."""
        context = Context(self.runtime, self.seed, self.label, folder)
        start = time.perf_counter()
        model = self.fit(context)
        record = FitRecord(
            label=self.label,
            seconds=time.perf_counter() - start,
            parameters=sum(parameter.numel() for parameter in model.parameters()),
            curves=context.curves,
        )
        (folder / RECORD).write_text(record.model_dump_json(), "utf-8")
        return model

    def finished(self) -> Path:
        """The cache entry that holds the fitted model."""

        def build(folder: Path) -> None:
            model = self.fit_in(folder)
            (folder / MODEL).mkdir(exist_ok=True)
            model.save(folder / MODEL)
            drop_checkpoint(folder)

        return cached("fits", self.key, build)


def drop_checkpoint(folder: Path) -> None:
    for path in folder.glob(f"{Path(CHECKPOINT).stem}.*"):
        path.unlink()


def restore(build: Callable[[], M], folder: Path, runtime: Runtime) -> M:
    with runtime.seeded(0):  # building draws initial weights, which must not disturb the caller
        model = build()
    model.load(folder)
    return model.to(runtime.device).eval()
