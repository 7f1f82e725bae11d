"""Have other processes do the fits, and put their results in the cache, where a run finds them."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from defaug.errors import InputError, TrainingError
from defaug.plan.jobs import Job
from defaug.plan.plan import Plan, installed_code
from defaug.registry import registry
from defaug.runtime.cache import cached, is_cached
from defaug.runtime.device import Runtime
from defaug.runtime.progress import say, track
from defaug.runtime.workers import Workers, workers_for
from defaug.synthesize.expand import Expander
from defaug.train.classify import classifier_job

Files = dict[str, bytes]

# A process has one stream of random numbers, which two fits at once would spoil for both.
_ONE_FIT = threading.Lock()


@dataclass(frozen=True)
class Order:
    job: Job[Any]
    runtime: tuple[str, str, bool]
    """The recipe's own words, so that `auto` means the worker's hardware."""
    software: str
    threads: int


def fit_ahead(plans: Sequence[Plan], scheduler: str | None) -> None:
    with workers_for(scheduler, plans[0].recipe.device) as workers:
        if workers:
            hand_out(plans, workers)


def hand_out(plans: Sequence[Plan], workers: Workers) -> None:
    """In rounds, since a stage's input is what the fits before it made."""
    walks = [_orders(plan) for one in plans for plan in (one, *one.folds)]
    while stages := [orders for walk in walks if (orders := next(walk, None)) is not None]:
        distinct = {o.job.key: o for orders in stages for o in orders}
        needed = [o for o in distinct.values() if not is_cached("fits", o.job.key)]
        for job, future in track(_done(needed, workers), "Fitting on workers", len(needed)):
            try:
                cached("fits", job.key, partial(_unpack, future.result()))
            except InputError as error:  # such as a source photo or a weights file that is here
                say(f"{job.label} is fitted here, since on a worker: {error}")


def _orders(plan: Plan) -> Iterator[list[Order]]:
    recipe, expander = plan.recipe, Expander(plan)

    def order(job: Job[Any]) -> Order:
        runtime = recipe.device, recipe.precision, recipe.compile
        return Order(job, runtime, _software(job), torch.get_num_threads())

    yield from ([order(job) for job in jobs] for jobs in expander.stages())
    if recipe.classifier:
        yield [order(classifier_job(plan, expander.images))]


def _done(orders: list[Order], workers: Workers) -> Iterator[tuple[Job[Any], Future[Files]]]:
    """Only a few are under way at a time, since each carries a copy of its images."""
    waiting = orders[::-1]
    running: dict[Future[Files], Job[Any]] = {}
    while waiting or running:
        while waiting and len(running) < workers.count():
            order = waiting.pop()
            running[workers.submit(_fulfil, order)] = order.job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future


def _software(job: Job[Any]) -> str:
    code = installed_code(job.plugin) or "a script"
    return f"defaug {registry().version} with {job.plugin.name} from {code}"


def _fulfil(order: Order) -> Files:
    """On a worker. Its own cache holds the checkpoints."""
    if (mine := _software(order.job)) != order.software:
        raise TrainingError(f"a worker has {mine}, not {order.software}. Install the same there.")
    with _ONE_FIT:
        # The number of threads decides the rounding.
        torch.set_num_threads(min(order.threads, os.cpu_count() or 1))
        job = replace(order.job, runtime=Runtime.choose(*order.runtime))
        folder = job.result()
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
