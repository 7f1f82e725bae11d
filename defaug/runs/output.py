"""An output folder: held by one process, replaced only on request, and never half written."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from defaug.documents import read_json, write_json
from defaug.errors import InputError
from defaug.formats.files import OUTPUT_MARKER, is_junk
from defaug.runs.record import RESULTS
from defaug.runtime.progress import say


def produce(
    folder: Path,
    kind: str,
    key: str,
    write: Callable[[Path], None],
    *,
    overwrite: bool,
    inputs: Iterable[Path] = (),
) -> None:
    """Have `write` fill an empty folder, then move its files into `folder`.

    The marker lists each file that defaug wrote, so those that the user has added are left alone.
    """
    _refuse_foreign(folder)
    marker = folder / OUTPUT_MARKER

    def mark(finished: str | None, files: Iterable[str]) -> None:
        draft = marker.with_suffix(".draft")
        write_json(draft, {"kind": kind, "key": finished, "files": sorted(files)})
        draft.replace(marker)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".defaug-lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another defaug process is writing there.") from None
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from None
    with lock:
        state = read_json(marker) if marker.exists() else {"key": None, "files": []}
        present = _files_in(folder)
        old = present.intersection(state["files"])
        if overwrite or state["key"] != key:
            _refuse_inputs(folder, old, inputs)
        if state["key"] and state["kind"] != kind:
            raise InputError(f"{folder}: holds {state['kind']}, not {kind}. Choose another folder.")
        if state["key"] not in (None, key) and not overwrite:
            raise InputError(
                f"{folder}: holds the results of a different run. Choose another folder, or "
                "pass --overwrite."
            )
        if state["key"] and len(old) == len(state["files"]) and not overwrite:
            say(f"{folder} already holds these results.")
            return
        mark(state["key"], state["files"])
        shutil.rmtree(staging := folder / ".unfinished", ignore_errors=True)
        staging.mkdir()
        try:
            write(staging)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        new = _files_in(staging)
        if (
            state["key"] and not overwrite
        ):  # only what is missing comes back, as the rest may be edited
            for name in new & present:
                (staging / name).unlink()
            _move(staging, folder)
            return
        if taken := new & (present - old):
            raise InputError(f"{folder / min(taken)}: is in the way, and defaug did not write it.")
        mark(None, old | new)
        _remove(folder, old)
        _move(staging, folder)
        mark(key, new)


def _refuse_foreign(folder: Path) -> None:
    is_ours = (folder / OUTPUT_MARKER).exists()
    if folder.is_dir() and not is_ours and not all(is_junk(path.name) for path in folder.iterdir()):
        raise InputError(f"{folder}: has files that defaug did not write. Choose a new folder.")


def _refuse_inputs(folder: Path, own: set[str], inputs: Iterable[Path]) -> None:
    home = folder.resolve()
    replaced = {home / name for name in own}
    if replaced and (read := next((path for path in inputs if path.resolve() in replaced), None)):
        raise InputError(f"{folder}: holds {read}, which is being read. Choose another folder.")


def _files_in(folder: Path) -> set[str]:
    files: set[str] = set()
    for place, _, names in os.walk(folder):
        prefix = Path(place).relative_to(folder).as_posix()
        files.update(f"{prefix}/{name}".removeprefix("./") for name in names)
    return files


# A folder counts as finished while it has its results, so those go first and come last.
def _remove(folder: Path, files: set[str]) -> None:
    for name in sorted(files, key=RESULTS.__ne__):
        (folder / name).unlink(missing_ok=True)
    emptied = {parent for name in files for parent in Path(name).parents[:-1]}
    for place in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds the user's files too
            (folder / place).rmdir()


def _move(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == RESULTS):
        if (target / path.name).is_dir():
            _move(path, target / path.name)
        else:
            path.rename(target / path.name)
    source.rmdir()
