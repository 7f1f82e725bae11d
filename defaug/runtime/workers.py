"""Other processes to fit in: a Dask cluster's, or one for each of this machine's GPUs."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from defaug.errors import InputError
from defaug.runtime import team
from defaug.runtime.progress import console, say

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Future[Any]]
    count: Callable[[], int]
    """How many calls may be under way. A cluster may grow."""


def workers_for(scheduler: str | None, device: str) -> AbstractContextManager[Workers | None]:
    if scheduler and team.size() > 1:
        raise InputError("--scheduler spreads many fits, and torchrun shares one. Use only one.")
    if scheduler:
        return cluster(scheduler)
    if device in ("auto", "cuda") and team.size() == 1 and torch.cuda.device_count() > 1:
        return processes(torch.cuda.device_count())
    return nullcontext()


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler: needs Dask. Install defaug's extra `cluster`.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers ({error}).") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        yield Workers(client.get_executor().submit, lambda: 1 + len(client.nthreads()))


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Unlike the standard library's, loky's processes don't run the user's script again."""
    from loky import ProcessPoolExecutor

    # One pool for each GPU, so that a process which loky replaces gets the same one.
    pools = [ProcessPoolExecutor(1, initializer=_take_gpu, initargs=(n,)) for n in range(count)]
    latest: dict[int, Future[Any]] = {}

    def submit(*call: Any) -> Future[Any]:
        idle = next(n for n in range(count) if n not in latest or latest[n].done())
        latest[idle] = pools[idle].submit(*call)
        return latest[idle]

    try:
        yield Workers(submit, lambda: count)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _take_gpu(number: int) -> None:
    console.quiet = True
    if torch.cuda.is_available():
        torch.cuda.set_device(number % torch.cuda.device_count())
