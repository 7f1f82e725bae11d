"""Foresee a run's size and time without doing its work."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any, TypeVar

from defaug.data.images import Images, Row
from defaug.interfaces.augmenter import Augmenter
from defaug.interfaces.generator import Generator
from defaug.run.classify import classifier_job
from defaug.run.expand import Expander, Share
from defaug.run.fits import Job
from defaug.run.plan import Plan
from defaug.runtime.cache import is_cached
from defaug.runtime.context import Context, State

T = TypeVar("T")
WARM_UP = 1
TIMED_STEPS = 4
LONGEST_TIMING = 5.0


@dataclass
class StandIn(Expander):
    """Expands with real photos in the place of every new image, and collects the fits."""

    jobs: list[tuple[str, Job[Any]]] = field(default_factory=list)

    def augment(self, name: str, augmenter: Augmenter, images: Images) -> list[Row]:
        with self.plan.runtime.seeded(0):
            rows = images.take(augmenter.choose(images)).rows
            if augmenter.build(images.spec):
                return [replace(row, origin="transformed", parent=row) for row in rows]
        return [replace(row, origin="repeat", parent=row) for row in rows]

    def generate(self, name: str, generator: Generator, share: Share) -> list[Row]:
        self.jobs.append((self.plan.key_of(generator, len(share.images)), share.job))
        return [
            replace(row, origin="generated", parent=None)
            for label, count in share.counts.items()
            for row in islice(cycle(share.images.of_class(label).rows), count)
        ]


def foreseen(plan: Plan) -> tuple[Images, list[tuple[str, Job[Any]]]]:
    """A set like the expanded one, and the fits, each with a key for those that take as long."""
    expander = StandIn(replace(plan, struck=frozenset()))
    images = expander.expand()
    if classifier := plan.recipe.classifier:
        job = classifier_job(plan, classifier, images)
        made_by = plan.key_of(job.key, *plan.recipe.expand)
        expander.jobs.append((plan.key_of(classifier, len(images)), replace(job, key=made_by)))
    return images, expander.jobs


class _EnoughError(Exception):
    """Ends a rehearsal from inside the plugin's loop."""


class _Rehearsal(Context):
    seconds = 0.0

    def steps(self, total: int, state: State) -> Iterator[int]:
        return self.track(
            [min(step, total - 1) for step in range(WARM_UP + TIMED_STEPS)], "", total
        )

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        remaining = iter(items)
        yield from islice(remaining, WARM_UP)
        start = time.perf_counter()
        for done, item in enumerate(islice(remaining, TIMED_STEPS), 1):
            yield item
            self.runtime.synchronise()
            self.seconds = total * (spent := time.perf_counter() - start) / done
            if spent > LONGEST_TIMING:
                break
        raise _EnoughError


def training_seconds(plans: Iterable[Plan]) -> float:
    """Roughly how long these plans' fits will take. Generators in the cache count as done."""
    fits = {job.key: (kind, job) for plan in plans for kind, job in foreseen(plan)[1]}
    seconds: dict[str, float] = {}
    total = 0.0
    for kind, job in fits.values():
        if not is_cached("fits", job.key):
            if kind not in seconds:
                with suppress(_EnoughError):
                    job.fit(rehearsal := _Rehearsal(job.runtime, job.seed))
                seconds[kind] = rehearsal.seconds
            total += seconds[kind]
    return total


def announce(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next(((u, n) for u, n in units if seconds >= 2 * n), ("seconds", 1))
    return f"Training will take about {seconds / length:,.0f} {unit} on this machine."
