"""Other processes to fit in: a Dask cluster's, or one for each of this machine's GPUs."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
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
    executor: Executor
    count: Callable[[], int]
    """How many there are now. A cluster may grow."""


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
        yield Workers(client.get_executor(), lambda: len(client.nthreads()))


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Unlike the standard library's, loky's processes don't run the user's script again."""
    from loky import ProcessPoolExecutor
    from loky.backend import get_context

    numbers = get_context().SimpleQueue()
    for number in range(count):
        numbers.put(number)
    executor = ProcessPoolExecutor(count, initializer=_take_a_gpu, initargs=(numbers,))
    try:
        yield Workers(executor, lambda: count)
    finally:
        executor.shutdown(kill_workers=True)


def _take_a_gpu(numbers: Any) -> None:
    console.quiet = True
    if torch.cuda.is_available():
        torch.cuda.set_device(numbers.get() % torch.cuda.device_count())
