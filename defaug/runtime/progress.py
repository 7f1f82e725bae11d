"""Progress bars and notices, on standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

T = TypeVar("T")
BRIEF_SECONDS = 2
"""A bar that took less than this leaves no line behind."""

# Class and file names are the user's text, so nothing in them is markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left. The function that it yields takes the amount done."""
    start = time.monotonic()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        refresh_per_second=2,
        redirect_stdout=False,
    ) as bars:
        task = bars.add_task(label, total=total)
        yield lambda done: bars.update(task, completed=done)
        bars.live.transient = time.monotonic() - start < BRIEF_SECONDS
        # In a log file, rich would leave an empty line instead.
        bars.disable = bars.live.transient and not console.is_interactive
        bars.live.stop()


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    with progress(label, total) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done)
