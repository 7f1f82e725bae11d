"""The form of the images that a run works on."""

from collections.abc import Callable
from dataclasses import dataclass

Size = tuple[int, int]
"""Height and width."""
Sizing = Callable[[int, int], Size]
"""From a photo's height and width to those at which a model sees it."""

PIXELS_PER_BATCH = 1 << 20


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
    native: bool = False
    """Whether images keep their own sizes. The working size is then only a model's view."""

    @property
    def size(self) -> Size:
        return self.height, self.width

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width


def batch_size_for(size: Size) -> int:
    return max(1, min(64, PIXELS_PER_BATCH // (size[0] * size[1])))
