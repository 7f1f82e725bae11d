"""Where an image's pixels are. They are read when needed, so a set may exceed memory."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from defaug.defects import Array
from defaug.errors import InputError
from defaug.formats.decode import read_pixels
from defaug.runtime.cache import recall, remembered
from defaug.samples.pixels import resize_stored
from defaug.samples.spec import Size

Window = tuple[int, int, int, int]
"""Top, left, bottom and right."""


def content_id(array: Array) -> str:
    """An image's identity: the hash of its decoded pixels."""
    hasher = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()[:16]


@contextmanager
def naming_the_photo(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{path}: is too large for this machine's free memory.") from None


@dataclass(frozen=True, eq=False)
class Pixels(ABC):
    """(C, H, W) integers of 8 or 16 bits."""

    shape: tuple[int, int, int]
    depth: int
    carried: Array | None = field(default=None, kw_only=True, repr=False)
    """One view in memory, for a process that cannot reach the files."""

    @property
    def size(self) -> Size:
        return self.shape[1], self.shape[2]

    def at(self, size: Size | None = None) -> Array:
        """Stretched to `size`, or as they are."""
        size = size or self.size
        if self.carried is not None and self.carried.shape[1:] == size:
            return self.carried
        return self._read(size)

    def carrying(self, size: Size) -> "Pixels":
        return replace(self, carried=self.at(size))

    @abstractmethod
    def _read(self, size: Size) -> Array: ...

    def _array(self, content: bytes, size: Size) -> Array:
        return np.frombuffer(content, f"uint{self.depth}").reshape(-1, *size)


@dataclass(frozen=True, eq=False)
class MadePixels(Pixels):
    """A stretch of the flat file that holds all of a stage's images."""

    file: Path
    offset: int

    def _read(self, size: Size) -> Array:
        with self.file.open("rb") as file:
            file.seek(self.offset)
            content = file.read(math.prod(self.shape) * self.depth // 8)
        return resize_stored(self._array(content, self.size), size)


@dataclass(frozen=True, eq=False)
class PhotoPixels(Pixels):
    """A photo or a window on it. The cache holds its decoded pixels, and each size asked for."""

    path: Path
    frame_id: str
    frame_size: Size
    peak: int
    """The highest value, apart from a few stuck pixels."""
    window: Window | None = None

    def _read(self, size: Size) -> Array:
        with naming_the_photo(self.path):
            return self.view_of(None, size)

    def view_of(self, frame: Array | None, size: Size) -> Array:
        """`frame` spares the reading of the whole photo, if it is at hand."""

        def whole() -> Array:
            return self._frame() if frame is None else frame

        def view() -> bytes:
            top, left, bottom, right = self.window or (0, 0, None, None)
            return resize_stored(whole()[:, top:bottom, left:right], size).tobytes()

        if size == self.frame_size and not self.window:
            return whole()
        return self._array(remembered("views", (self.frame_id, self.window, size), view), size)

    def _frame(self) -> Array:
        if (content := recall("pixels", self.frame_id)) is not None:
            return self._array(content, self.frame_size)
        frame = read_pixels(self.path)[0]
        if content_id(frame) != self.frame_id:
            raise InputError(f"{self.path}: has changed since it was loaded. Start again.")
        return frame
