"""Decoding and encoding in threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

WORKERS = min(8, os.cpu_count() or 1)


def in_threads(work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """`map` in order. Unlike `Executor.map`, it holds only a few results at a time."""
    pending: deque[Future[B]] = deque()
    with ThreadPoolExecutor(WORKERS) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 8 * WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
