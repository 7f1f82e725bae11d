"""What a writer is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from defaug.defects import Array, Defects, Size
from defaug.formats.photo import Origin, Side


@dataclass(frozen=True)
class Entry:
    """One image to write."""

    id: str
    """The hash of its pixels. A real photo's is what `sources` hold."""
    name: str
    """A real photo's file name without its suffix, or the stage that made a synthetic one."""
    label: int
    side: Side
    size: Size
    pixels: Callable[[], Array]
    """Gives (C, H, W) integers of 8 or 16 bits."""
    defects: Callable[[], Defects | None]
    origin: Origin
    stage: str
    sources: frozenset[str]
    """The real photos that went into it, or into the model that made it."""
    made_from: tuple[str, ...] = ()
    """The real photos whose pixels it holds: the donor, then the host. Empty if not known."""


@dataclass(frozen=True)
class Outgoing:
    """A set to write."""

    classes: Sequence[str]
    good: int | None
    entries: Sequence[Entry]
    photos: Mapping[str, str]
    """Each real photo's file, by its id."""
    parts: Mapping[str, str]
    """Each real photo's part, by its id."""
