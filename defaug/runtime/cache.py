"""The stage cache. An entry is built under a lock and published by a rename."""

import json
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from defaug.hashing import digest

FORMAT = 1
LARGE = 16 << 20
CHECKSUMS = "checksums.json"
CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINTS = "checkpoint.*"


def cache_root() -> Path:
    return Path(os.environ.get("DEFAUG_CACHE") or user_cache_path("defaug")).absolute()


def _entry(kind: str, key: object) -> Path:
    return cache_root() / kind / digest(FORMAT, key)


def is_cached(kind: str, key: object) -> bool:
    return _entry(kind, key).exists()


def cached(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `build` fills unless a sound one exists.

    An unfinished folder is handed to `build` again as it was left, with any checkpoint in it.
    """
    entry = _entry(kind, key)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if entry.exists() and not _is_sound(entry):
            shutil.rmtree(entry)
        if not entry.exists():
            unfinished = entry.with_suffix(".unfinished")
            unfinished.mkdir(exist_ok=True)
            build(unfinished)
            (unfinished / CHECKSUMS).write_text(_checksums(unfinished), "utf-8")
            unfinished.rename(entry)
        for path in entry.glob(_CHECKPOINTS):  # only now, so that no moment is without one
            path.unlink()
        os.utime(entry)  # pruning goes by last use
    return entry


def remembered(kind: str, key: object, make: Callable[[], bytes]) -> bytes:
    """A value for each photo is too small for a folder and a lock, so it is one checked file."""
    if (value := recall(kind, key)) is None:
        remember(kind, key, value := make())
    return value


def recall(kind: str, key: object) -> bytes | None:
    with suppress(FileNotFoundError), (path := _entry(kind, key)).open("rb") as file:
        checksum, value = file.read(4), file.read()
        if checksum == zlib.crc32(value).to_bytes(4):
            os.utime(path)
            return value
    return None


def remember(kind: str, key: object, value: bytes | memoryview) -> None:
    (path := _entry(kind, key)).parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex[:24]}.unfinished")
    with draft.open("wb") as file:
        file.writelines([zlib.crc32(value).to_bytes(4), value])
    draft.replace(path)


def file_state(path: Path) -> object:
    """A key that changes with a file. The change time catches a copy that kept its date."""
    with suppress(OSError):
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return str(path)


def _is_sound(entry: Path) -> bool:
    recorded = entry / CHECKSUMS
    return recorded.is_file() and recorded.read_bytes() == _checksums(entry).encode()


def _checksums(folder: Path) -> str:
    sums = {}
    for path in sorted(folder.rglob("*")):
        if (
            path.is_file()
            and path.name != CHECKSUMS
            and not (path.parent == folder and path.match(_CHECKPOINTS))
        ):
            status = path.stat()
            # A study opens the same large blocks once for each of its runs.
            read = _remembered_checksum if status.st_size > LARGE else _checksum
            sums[path.relative_to(folder).as_posix()] = read(path, status.st_mtime_ns)
    return json.dumps(sums)


def _checksum(path: Path, modified: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


_remembered_checksum = cache(_checksum)


def entries() -> list[Path]:
    """Only folders named as `cached` names them, since the cache may share its folder."""
    named = re.compile(r"[0-9a-f]{24}(\.unfinished)?")
    return [path for path in cache_root().glob("*/*") if named.fullmatch(path.name)]


def size_of(entry: Path) -> int:
    return sum(path.stat().st_size for path in (entry, *entry.rglob("*")) if path.is_file())


def prune(unused_seconds: float) -> int:
    """Delete the entries that nothing has used for so long or is building. Returns their bytes."""
    freed = 0
    for entry in entries():
        lock = FileLock(entry.with_suffix(".lock"), timeout=0) if entry.is_dir() else nullcontext()
        with suppress(Timeout, FileNotFoundError), lock:
            if time.time() - entry.stat().st_mtime >= unused_seconds:
                freed += size_of(entry)
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    return freed
