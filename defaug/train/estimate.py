"""Foresee a run's size and time without doing its work."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any, NamedTuple, TypeVar

from defaug.interfaces.augmenter import Augmenter
from defaug.interfaces.generator import Generator
from defaug.plan.jobs import Job
from defaug.plan.plan import Plan
from defaug.runtime.cache import is_cached
from defaug.runtime.context import Context, State
from defaug.runtime.progress import track
from defaug.samples.images import Images
from defaug.samples.sample import Sample
from defaug.synthesize.expand import Expander, Share
from defaug.train.classify import classifier_job

T = TypeVar("T")
WARM_UP = 1
TIMED_STEPS = 4
LONGEST_TIMING = 5.0


class Foreseen(NamedTuple):
    kind: str
    """The same for fits whose steps take equally long."""
    rows: int
    job: Job[Any]


@dataclass
class StandIn(Expander):
    """Expands with real photos in the place of every new image, and collects the fits."""

    jobs: list[Foreseen] = field(default_factory=list)

    def transform(self, name: str, augmenter: Augmenter, chosen: Images) -> Sequence[Sample]:
        return chosen.rows

    def generate(self, name: str, generator: Generator, share: Share) -> list[Sample]:
        self.jobs.append(
            Foreseen(self.plan.key_of(generator, share.images.spec), len(share.images), share.job)
        )
        return [
            replace(row, label=label, origin="generated", parent=None)
            for label, count in share.counts.items()
            for row in islice(cycle(share.images.of_class(label).rows or share.images.rows), count)
        ]


def foreseen(plan: Plan) -> tuple[Images, list[Foreseen]]:
    """A set like the expanded one, and the fits."""
    expander = StandIn(replace(plan, struck=frozenset()))
    images = expander.expand()
    if classifier := plan.recipe.classifier:
        job = classifier_job(plan, images)
        made_by = plan.key_of(job.key, *plan.recipe.expand)
        expander.jobs.append(
            Foreseen(plan.key_of(classifier, images.spec), len(images), replace(job, key=made_by))
        )
    return images, expander.jobs


class _EnoughError(Exception):
    """Ends a rehearsal from inside the plugin's loop."""


class _Rehearsal(Context):
    """Times the start of a fit's first loop, unless a like fit has given the pace already."""

    pace: float | None = None
    total = 0

    def steps(self, total: int, state: State) -> Iterator[int]:
        numbers = [min(step, total - 1) for step in range(WARM_UP + TIMED_STEPS)]
        return self.track(numbers, self.label, total)

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        self.total = total
        if self.pace is None:
            remaining = iter(items)
            yield from islice(remaining, WARM_UP)
            start = time.perf_counter()
            for done, item in enumerate(islice(remaining, TIMED_STEPS), 1):
                yield item
                self.runtime.synchronise()
                self.pace = (spent := time.perf_counter() - start) / done
                if spent > LONGEST_TIMING:
                    break
        raise _EnoughError


def training_seconds(plans: Iterable[Plan]) -> float:
    """Roughly how long these plans' fits will take. Generators in the cache count as done."""
    fits = {
        fit.job.key: fit for one in plans for plan in (one, *one.folds) for fit in foreseen(plan)[1]
    }
    pending = [fit for key, fit in fits.items() if not is_cached("fits", key)]
    paces: dict[str, float | None] = {}
    seconds: dict[tuple[str, int], float] = {}
    for kind, rows, job in track(pending, "Timing a few steps", len(pending)):
        if (kind, rows) not in seconds:
            rehearsal = _Rehearsal(replace(job.runtime, compiles=False), job.seed)
            rehearsal.pace = paces.get(kind)
            with suppress(_EnoughError):
                job.fit(rehearsal)
            paces[kind] = rehearsal.pace
            seconds[kind, rows] = min(
                rehearsal.total * (rehearsal.pace or 0), 60 * (job.plugin.minutes or math.inf)
            )
    return sum(seconds[kind, rows] for kind, rows, _ in pending)


def announce(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next(((u, n) for u, n in units if seconds >= 2 * n), ("seconds", 1))
    return (
        f"Training will take about {seconds / length:,.0f} {unit} here, plus sampling and scoring."
    )
