"""What a layout says about one photo, before it is decoded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Origin = Literal["real", "repeat", "transformed", "generated"]
Side = Literal["train", "val", "test"]
SIDE_NAMES: dict[str, Side] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
COPY_ENDING = re.compile(
    r"(_(jpe?g|png|bmp|tiff?))?\.rf\.[0-9a-z]+$|( - copy| copy| \(copy( \d+)?\))( \(?\d+\)?)?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shape:
    """An annotated defect: a box's two corners, or a polygon's three or more."""

    label: str
    points: tuple[tuple[float, float], ...]
    """(x, y) in pixels, or in fractions of the photo if `relative`."""
    relative: bool = False


@dataclass(frozen=True)
class Derivation:
    """How a file that defaug wrote came about."""

    origin: Origin
    stage: str
    sources: frozenset[str] | None
    """The ids of the real photos behind it, or `None` if its manifest is lost."""
    parts: frozenset[str] = frozenset()
    """The names of those photos' parts."""


@dataclass(frozen=True)
class Photo:
    path: Path
    label: str
    mask: Path | None = None
    mask_is_guessed: bool = False
    """The mask was paired by name alone, so it might be a photo."""
    shapes: tuple[Shape, ...] | None = None
    """`None` means not annotated, and empty means annotated as free of defects."""
    annotated_size: tuple[int, int] | None = None
    """The (height, width) that the annotation file states."""
    group: str | None = None
    """The part, where the user names it."""
    hints: tuple[str, ...] = ()
    """Photos that share a hint probably show one part, as those in one sub-folder do."""
    side: Side | None = None
    derivation: Derivation | None = None
    window: tuple[int, int, int, int] | None = None
    """The (top, left, bottom, right) of a crop."""

    @property
    def is_synthetic(self) -> bool:
        return self.derivation is not None and self.derivation.origin != "real"
