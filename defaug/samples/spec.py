"""The form of the images that a run works on."""

from collections.abc import Callable
from dataclasses import dataclass

Sizing = Callable[[int, int], tuple[int, int]]
"""From a photo's height and width to those at which a model sees it."""


@dataclass(frozen=True)
class ImageSpec:
    """Working size, channels and intensity scale. All come from the training side."""

    height: int
    width: int
    channels: int = 1
    depth: int = 8
    """Bits in storage: 8 or 16."""
    white: int = 65535
    """The value that maps to 1 in a 16-bit photo. In an 8-bit photo it is always 255."""

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width
