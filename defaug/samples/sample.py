"""One image: its own pixels, its defects, its class and part, and where it came from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from cachetools import LRUCache, cached

from defaug.defects import Defects
from defaug.formats.names import short_id
from defaug.formats.photo import Origin, Photo
from defaug.samples.spec import Size
from defaug.samples.store import Pixels


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """The core makes samples; plugins only read them."""

    id: str
    label: int
    pixels: Pixels
    marks: str | None = None
    """Its defects in their compact form, or `None` if nobody annotated it."""
    defect_share: float = 0
    """The share of its pixels that are defective."""
    origin: Origin = "real"
    stage: str = ""
    sources: frozenset[str] = frozenset()
    """The ids of the real photos that it descends from, through a model or otherwise."""
    made_from: tuple[str, ...] = ()
    """The ids of the real photos that show in it: the donor, then any host."""
    group: str = ""
    """The physical part. A generated image has none."""
    photo: Photo | None = None
    """The file that it was read from, if any."""
    parent: Sample | None = None
    """The sample that it repeats or transforms."""

    @property
    def size(self) -> Size:
        """Its own height and width."""
        return self.pixels.size

    @property
    def name(self) -> str:
        return str(self.photo.path) if self.photo else self.id

    @property
    def is_photo(self) -> bool:
        """Whether these are a real photo's own pixels."""
        return self.origin == "real" or (
            self.origin == "repeat" and self.parent is not None and self.parent.is_photo
        )

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def photos_shown(self) -> tuple[str, ...]:
        return tuple(sorted(self.sources)) if self.is_photo else self.made_from

    def tracing(self, shown: Mapping[str, Sequence[str]]) -> Sample:
        """With each sample in `made_from` replaced by the real photos that show in that."""
        real = (photo for sample in self.made_from for photo in shown.get(sample, [sample]))
        return replace(self, made_from=tuple(real))

    def defects(self, size: Size | None = None) -> Defects | None:
        """At its own size, or stretched to `size`."""
        return None if self.marks is None else _defects(self.marks, size or self.size)

    def relabelled(self, labels: Mapping[int, int]) -> Sample:
        """In another list of classes."""
        is_same = all(old == new for old, new in labels.items())
        defects = None if is_same else self.defects()
        marks = defects.relabelled(labels).encoded() if defects else self.marks
        return replace(self, label=labels[self.label], marks=marks)

    def lineage(self) -> Iterator[Sample]:
        """This sample, then its parent, and so on."""
        yield self
        if self.parent:
            yield from self.parent.lineage()


def _bytes(defects: Defects) -> int:
    return 500 + sum(500 + (0 if item.mask is None else item.mask.size) for item in defects)


@cached(LRUCache(128 << 20, _bytes), lock=Lock())
def _defects(marks: str, size: Size) -> Defects:
    return Defects.decoded(marks).resized(size)
