"""Equal-sized images in flat files, which are written in a stream and read memory-mapped."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from defaug.samples.pixels import Array


@dataclass(frozen=True, eq=False)
class Block:
    """(N, C, H, W) pixels of one depth, and perhaps (N, H, W) masks. The name gives the form."""

    folder: Path
    name: str

    @cached_property
    def pixels(self) -> Array:
        dtype, *shape = self.name.split("-")[:4]
        flat = np.memmap(self.folder / f"{self.name}.pixels", dtype, "r")
        return np.asarray(flat).reshape(-1, *map(int, shape))

    @cached_property
    def masks(self) -> Array | None:
        if not self.name.endswith("masked"):
            return None
        flat = np.memmap(self.folder / f"{self.name}.masks", np.uint8, "r")
        return np.asarray(flat).reshape(-1, *self.pixels.shape[2:])

    def held(self, indices: list[int]) -> "Block":
        """Some of the images, in memory, for a process that cannot reach the files."""
        block = Block(self.folder, self.name)
        masks = None if self.masks is None else self.masks[indices]
        vars(block).update(pixels=self.pixels[indices], masks=masks)
        return block


class BlockWriter:
    """Appends images to whichever block in a folder has their form."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._counts: dict[str, int] = {}

    def add(self, pixels: Array, mask: Array | None) -> tuple[str, int]:
        """Store one (C, H, W) image, and return its block's name and its index there."""
        form = [pixels.dtype.name, *pixels.shape, "plain" if mask is None else "masked"]
        name = "-".join(map(str, form))
        index = self._counts.get(name, 0)
        self._counts[name] = index + 1
        for suffix, array in (("pixels", pixels), ("masks", mask)):
            if array is not None:
                # The first write truncates whatever an interrupted attempt left.
                with (self._folder / f"{name}.{suffix}").open("ab" if index else "wb") as file:
                    file.write(np.ascontiguousarray(array).data)
        return name, index


def content_id(array: Array) -> str:
    """An image's identity: the hash of its decoded pixels."""
    hasher = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()[:16]
