"""What a layout says about one photo, before it is decoded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Origin = Literal["real", "repeat", "transformed", "generated"]
Side = Literal["train", "val", "test"]
SIDE_NAMES: dict[str, Side] = {
    **dict.fromkeys(("train", "training", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev", "验证集"), "val"),
    **dict.fromkeys(("test", "testing", "测试集"), "test"),
}
WHITE = 255, "#ffffff"
GUESSED = "guessed:"
"""Starts the name of a part that the user did not name."""
COPY_ENDING = re.compile(
    r"(_(jpe?g|png|bmp|tiff?))?\.rf\.[0-9a-z]+$|( - copy| copy| \(copy( \d+)?\))( \(?\d+\)?)?$",
    re.IGNORECASE,
)


class Runs(NamedTuple):
    """A mask as COCO's run lengths, of a `size` whose corner lies at `left`, `top`."""

    counts: str | tuple[int, ...]
    size: tuple[int, int]
    left: int = 0
    top: int = 0
    is_frame: bool = False
    """It is meant to cover the whole photo."""


class Shape(NamedTuple):
    """An annotated defect: a box, and perhaps the outlines or run lengths of what lies in it."""

    label: str
    box: tuple[float, float, float, float]
    """Left, top, right and bottom: in pixels, or in fractions of the photo if `relative`."""
    outlines: tuple[tuple[float, ...], ...] = ()
    """Polygons, each as x, y, x, y and so on."""
    runs: Runs | None = None
    relative: bool = False
    is_line: bool = False
    """The outlines are open strokes."""


class Value(NamedTuple):
    """One grey level, palette entry or colour of a mask file."""

    number: int | None
    colour: str
    share: float
    """How much of the mask it covers."""
    label: str | None = None
    """Its class. `None` stands for the photo's own, and an empty name for the background."""


class Mask(NamedTuple):
    path: Path
    values: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Derivation:
    """How a file that defaug wrote came about."""

    origin: Origin
    stage: str
    sources: frozenset[str] | None
    """The ids of the real photos behind it, or `None` if its manifest is lost."""
    parts: frozenset[str] = frozenset()
    """The names of those photos' parts."""
    made_from: tuple[str, ...] = ()
    """The ids of the real photos whose pixels it holds: the donor, then the host."""


@dataclass(frozen=True)
class Photo:
    path: Path
    label: str
    mask: Path | None = None
    masks: tuple[Mask, ...] = ()
    """`mask` and any others with the classes that they show, where the layout looked into them."""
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

    def __hash__(self) -> int:
        return hash(self.path)  # not of its shapes, which may be thousands

    @property
    def is_annotated(self) -> bool:
        return self.mask is not None or self.shapes is not None

    @property
    def is_synthetic(self) -> bool:
        return self.derivation is not None and self.derivation.origin != "real"
