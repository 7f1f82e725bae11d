"""An output folder: held by one process, replaced only on request, and never half written."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from defaug.data.layouts.files import OUTPUT_MARKER, is_junk
from defaug.documents import read_json, write_json
from defaug.errors import InputError
from defaug.runtime.progress import say


def produce(
    folder: Path,
    key: str,
    write: Callable[[Path], None],
    *,
    overwrite: bool,
    inputs: Iterable[Path] = (),
) -> None:
    """Have `write` fill an empty folder, then move its files into `folder`.

    The marker lists what defaug wrote, so files that the user has added are left alone.
    """
    _refuse_foreign(folder, inputs)
    marker = folder / OUTPUT_MARKER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".defaug-lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another defaug process is writing there.") from None
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from None
    with lock:
        state = read_json(marker) if marker.exists() else {"key": None, "entries": []}
        if not overwrite and state["key"] not in (None, key):
            raise InputError(
                f"{folder}: holds the results of a different run. Choose another folder, or "
                "pass --overwrite."
            )
        if not overwrite and state["key"] and all((folder / e).exists() for e in state["entries"]):
            say(f"{folder} already holds these results.")
            return
        _mark(marker, state["key"], state["entries"])
        staging = folder / ".unfinished"
        _remove(staging)
        staging.mkdir()
        write(staging)
        # A folder counts as finished once it has its results, so those go first and come last.
        entries = sorted((path.name for path in staging.iterdir()), key="results.json".__eq__)
        if taken := [e for e in entries if e not in state["entries"] and (folder / e).exists()]:
            raise InputError(f"{folder / taken[0]}: is in the way, and defaug did not write it.")
        _mark(marker, None, [*entries, *state["entries"]])
        present = {path.name for path in folder.iterdir()}
        for entry in filter(present.__contains__, reversed(state["entries"])):
            _remove(folder / entry)
        for entry in entries:
            (staging / entry).rename(folder / entry)
        staging.rmdir()
        _mark(marker, key, entries)


def _refuse_foreign(folder: Path, inputs: Iterable[Path]) -> None:
    if folder.is_dir() and not (folder / OUTPUT_MARKER).exists():
        if not all(is_junk(path.name) for path in folder.iterdir()):
            raise InputError(f"{folder}: has files that defaug did not write. Choose a new folder.")
    elif folder.is_dir():
        home = folder.resolve()
        if any(place.resolve().is_relative_to(home) for place in {path.parent for path in inputs}):
            raise InputError(
                f"{folder}: holds the photos that are being read. Choose another folder."
            )


def _mark(marker: Path, key: str | None, entries: list[str]) -> None:
    write_json(draft := marker.with_suffix(".draft"), {"key": key, "entries": entries})
    draft.replace(marker)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
