"""Write one file: whole or not at all, over another only on request, and never over an input."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from defaug.errors import InputError


def refuse_to_replace(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Name a file.")
    if not path.exists():
        return
    for other in inputs:
        with suppress(OSError):  # an input that is missing is not this file
            if path.samefile(other):
                raise InputError(f"{path}: is one of this command's inputs. Name another file.")
    if not overwrite:
        raise InputError(f"{path}: already exists. Name a new file, or pass --overwrite.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path`."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.unfinished")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
