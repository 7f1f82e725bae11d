"""An indexed set of images at the working size, with each row's provenance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from defaug.data.good import sounds_good
from defaug.formats.decode import read_photo
from defaug.formats.photo import Origin, Photo
from defaug.hashing import digest
from defaug.runtime.device import resident_budget
from defaug.samples.batch import Batch
from defaug.samples.blocks import Block
from defaug.samples.pixels import resize_mask, resize_stored, to_unit
from defaug.samples.spec import ImageSpec, Sizing

PIXELS_PER_BATCH = 1 << 20


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One image. The core makes rows; plugins only read them."""

    id: str
    label: int
    origin: Origin
    stage: str
    sources: frozenset[str]
    """The ids of the real photos that it descends from."""
    block: Block
    index: int
    mask_id: str | None = None
    group: str = ""
    """The physical part. A generated image has none."""
    photo: Photo | None = None
    """The file that it was read from, if any."""
    size: tuple[int, int] | None = None
    """Its height and width in that file."""
    parent: Row | None = None
    """The row that it repeats or transforms."""

    def lineage(self) -> Iterator[Row]:
        """This row, then its parent, and so on."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @property
    def is_photo(self) -> bool:
        """Whether these are a real photo's own pixels."""
        return self.origin == "real" or (
            self.origin == "repeat" and self.parent is not None and self.parent.is_photo
        )


@dataclass(frozen=True, eq=False)
class Images(Dataset[tuple[Tensor, int]]):
    """Rows that share a spec and classes. As a torch `Dataset`, it yields (pixels, label)."""

    spec: ImageSpec
    classes: tuple[str, ...]
    rows: tuple[Row, ...]
    good: int | None = None
    """The index of the defect-free class, if the user named one."""

    def __repr__(self) -> str:
        return f"<Images: {len(self)} of {self.spec.shape} in {len(self.classes)} classes>"

    def __getstate__(self) -> dict[str, object]:
        """Another process gets these rows' own pixels, and no other photo's."""
        return vars(self) | {"rows": _held(self.rows)}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.batch([index]).pixels[0], self.rows[index].label

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor([row.label for row in self.rows], dtype=torch.long)

    @cached_property
    def key(self) -> str:
        """A hash of the content, for use in cache keys."""
        content = [(row.id, row.label, row.mask_id) for row in self.rows]
        return digest(self.spec, self.classes, self.good, content)

    @cached_property
    def sources(self) -> frozenset[str]:
        """The ids of all the real photos that these rows descend from."""
        return frozenset().union(*{row.sources for row in self.rows})

    @cached_property
    def has_masks(self) -> bool:
        return any(row.mask_id for row in self.rows)

    @property
    def sounds_good(self) -> int | None:
        """The only class with a name such as `ok` or `no_defect`. A guess, unlike `good`."""
        return sounds_good(self.classes)

    @property
    def part_numbers(self) -> list[int]:
        """Each row's part, numbered from 0 as they first appear."""
        numbers: dict[str, int] = {}
        return [numbers.setdefault(row.group, len(numbers)) for row in self.rows]

    @property
    def batch_size(self) -> int:
        return batch_size_for(self.spec)

    def with_rows(self, rows: Iterable[Row]) -> Images:
        return replace(self, rows=tuple(rows))

    def where(self, keep: Callable[[Row], bool]) -> Images:
        return self.with_rows(filter(keep, self.rows))

    def take(self, indices: Iterable[int]) -> Images:
        return self.with_rows(self.rows[index] for index in indices)

    def of_class(self, label: int) -> Images:
        return self.where(lambda row: row.label == label)

    def of_origin(self, origin: Origin) -> Images:
        return self.where(lambda row: row.origin == origin)

    def batch(self, indices: Iterable[int] | None = None) -> Batch:
        """Some rows, or all, on the CPU."""
        rows = self.rows if indices is None else [self.rows[index] for index in indices]
        pixels = torch.empty(len(rows), *self.spec.shape)
        masks = torch.zeros(len(rows), 1, *self.spec.size) if self.has_masks else None
        for block in dict.fromkeys(row.block for row in rows):
            places = [place for place, row in enumerate(rows) if row.block is block]
            stored = [rows[place].index for place in places]
            pixels[places] = to_unit(block.pixels[stored], self.spec)
            if masks is not None and block.masks is not None:
                masks[places, 0] = torch.from_numpy(block.masks[stored]).float()
        labels = torch.tensor([row.label for row in rows], dtype=torch.long)
        masked = None if masks is None else torch.tensor([bool(row.mask_id) for row in rows])
        return Batch(pixels, labels, masks, masked)

    def batches(self, size: int | None = None) -> Iterator[Batch]:
        """All rows in order. The default batch holds about a million pixels."""
        size = size or self.batch_size
        for start in range(0, len(self), size):
            yield self.batch(range(start, min(start + size, len(self))))

    def source(self, index: int, size_for: Sizing | None = None) -> Batch:
        """One row at its file's own size, or at the size that `size_for` gives for that.

        A derived row has only the working size.
        """
        row = self.rows[index]
        if row.photo is None or (size_for and not row.is_photo):
            return self.batch([index])
        pixels, mask = read_photo(row.photo)
        if size_for:
            pixels = resize_stored(pixels, size := size_for(*pixels.shape[1:]))
            mask = None if mask is None else resize_mask(mask, size)
        masks = None if mask is None else torch.from_numpy(mask.astype(np.float32))[None, None]
        return Batch(to_unit(pixels[None], self.spec), torch.tensor([row.label]), masks)

    def feed(self, device: torch.device) -> Feed:
        return Feed(self, device)


def _held(rows: tuple[Row, ...]) -> tuple[Row, ...]:
    places: dict[Block, dict[int, int]] = defaultdict(dict)
    for row in chain.from_iterable(map(Row.lineage, rows)):
        places[row.block].setdefault(row.index, len(places[row.block]))
    blocks = {block: block.held(list(indices)) for block, indices in places.items()}

    def moved(row: Row) -> Row:
        block, index = blocks[row.block], places[row.block][row.index]
        return replace(row, block=block, index=index, parent=row.parent and moved(row.parent))

    return tuple(map(moved, rows))


def batch_size_for(spec: ImageSpec) -> int:
    return max(1, min(64, PIXELS_PER_BATCH // (spec.height * spec.width)))


class Feed:
    """Random training batches: from the device when the images fit there, else from disk."""

    def __init__(self, images: Images, device: torch.device) -> None:
        places: dict[tuple[str, int], int] = {}
        distinct: list[Row] = []
        for row in images.rows:
            if places.setdefault((row.id, row.label), len(distinct)) == len(distinct):
                distinct.append(row)
        self._distinct = images.with_rows(distinct)
        self._place = torch.tensor([places[row.id, row.label] for row in images.rows])
        self._balancing = 1 / images.labels.bincount()[images.labels].double()
        self._device = device
        planes = images.spec.channels + images.has_masks
        needed = 4 * len(distinct) * planes * images.spec.height * images.spec.width
        fits = needed <= resident_budget(device)
        self._resident = self._distinct.batch().to(device) if fits else None

    def draw(self, count: int, *, balanced: bool = False) -> Batch:
        """`count` rows drawn with replacement, so that a class of one photo still fills a batch."""
        if balanced:
            rows = torch.multinomial(self._balancing, count, replacement=True)
        else:
            rows = torch.randint(len(self._place), (count,))
        return self.take(rows)

    def take(self, rows: Tensor) -> Batch:
        places = self._place[rows]
        if self._resident is None:
            return self._distinct.batch(places.tolist()).to(self._device)
        return self._resident[places.to(self._device)]
