"""An indexed set of samples, which serves them as batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby, islice

import torch
from torch import Tensor
from torch.utils.data import Dataset

from defaug.formats.photo import Origin
from defaug.hashing import digest
from defaug.runtime.device import resident_budget
from defaug.samples.batch import Batch, masks_of
from defaug.samples.pixels import to_unit
from defaug.samples.sample import Sample
from defaug.samples.spec import ImageSpec, Size, Sizing, batch_size_for
from defaug.samples.store import Pixels
from defaug.samples.targets import DetectionDataset


@dataclass(frozen=True, eq=False)
class Images(Dataset[tuple[Tensor, int]]):
    """Samples that share a spec and classes. As a torch `Dataset`, it yields (pixels, label)."""

    spec: ImageSpec
    classes: tuple[str, ...]
    """Those of the photos and those of their defects, so a class may be no photo's label."""
    rows: tuple[Sample, ...]
    good: int | None = None
    """The index of the defect-free class, if there is one."""

    def __repr__(self) -> str:
        return f"<Images: {len(self)} of {self.spec.shape} in {len(self.classes)} classes>"

    def __getstate__(self) -> dict[str, object]:
        """Another process gets these rows' pixels at the working size, and no other photo's."""
        carrying = cache(lambda pixels: Pixels.carrying(pixels, self.spec.size))
        rows = tuple(replace(row, pixels=carrying(row.pixels)) for row in self.rows)
        return vars(self) | {"rows": rows}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        row = self.rows[index]
        return to_unit(row.pixels.at(self.size_of(row))[None], self.spec)[0], row.label

    def for_detection(self) -> DetectionDataset:
        """A `Dataset` of (image, target) with boxes and masks, for torchvision's detectors."""
        return DetectionDataset(self.rows, self.spec, self.classes, self.good)

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor([row.label for row in self.rows], dtype=torch.long)

    @cached_property
    def key(self) -> str:
        """A hash of the content, for use in cache keys."""
        content = [(row.id, row.label, row.marks) for row in self.rows]
        return digest(self.spec, self.classes, self.good, content)

    @cached_property
    def sources(self) -> frozenset[str]:
        """The ids of all the real photos that these rows descend from."""
        return frozenset().union(*{row.sources for row in self.rows})

    @cached_property
    def has_masks(self) -> bool:
        return any(row.marks for row in self.rows)

    @property
    def part_numbers(self) -> list[int]:
        """Each row's part, numbered from 0 as they first appear."""
        numbers: dict[str, int] = {}
        return [numbers.setdefault(row.group, len(numbers)) for row in self.rows]

    def size_of(self, row: Sample) -> Size:
        """The size at which an image is transformed and written."""
        return row.size if self.spec.native else self.spec.size

    def with_rows(self, rows: Iterable[Sample]) -> Images:
        return replace(self, rows=tuple(rows))

    def where(self, keep: Callable[[Sample], bool]) -> Images:
        return self.with_rows(filter(keep, self.rows))

    def take(self, indices: Iterable[int]) -> Images:
        return self.with_rows(self.rows[index] for index in indices)

    def of_class(self, label: int) -> Images:
        return self.where(lambda row: row.label == label)

    def of_origin(self, origin: Origin) -> Images:
        return self.where(lambda row: row.origin == origin)

    def batch(self, indices: Iterable[int] | None = None) -> Batch:
        """Some rows, or all, at the working size and on the CPU."""
        rows = self.rows if indices is None else [self.rows[index] for index in indices]
        return self._batch(rows, self.spec.size, self.has_masks)

    def batches(
        self,
        size: int | None = None,
        seen_at: Callable[[Sample], Size] | None = None,
        *,
        annotated: bool = True,
    ) -> Iterator[Batch]:
        """All rows in order, at the working size unless `seen_at` gives each another.

        The default batch holds about a million pixels.
        """
        for shape, alike in groupby(self.rows, seen_at or (lambda row: self.spec.size)):
            while rows := list(islice(alike, size or batch_size_for(shape))):
                yield self._batch(rows, shape, annotated and self.has_masks)

    def source(self, index: int, size_for: Sizing | None = None) -> Batch:
        """One row at its own size, or at the size that `size_for` gives for that."""
        row = self.rows[index]
        return self._batch([row], size_for(*row.size) if size_for else row.size, bool(row.marks))

    def _batch(self, rows: Sequence[Sample], size: Size, annotated: bool) -> Batch:
        pixels = torch.empty(len(rows), self.spec.channels, *size)
        for place, row in enumerate(rows):
            pixels[place] = to_unit(row.pixels.at(size)[None], self.spec)[0]
        labels = torch.tensor([row.label for row in rows], dtype=torch.long)
        if not annotated:
            return Batch(pixels, labels)
        defects = [row.defects(size) for row in rows]
        flaws = [mine and mine.without(self.good) for mine in defects]
        return Batch(pixels, labels, *masks_of(flaws, pixels), defects)

    def feed(self, device: torch.device, *, defects: bool = False) -> Feed:
        """Its batches have masks, and only with `defects` also each defect's class and box."""
        return Feed(self, device, defects)


class Feed:
    """Random training batches: from the device when the images fit there, else from disk."""

    def __init__(self, images: Images, device: torch.device, defects: bool) -> None:
        places: dict[tuple[str, int], int] = {}
        distinct: list[Sample] = []
        for row in images.rows:
            if places.setdefault((row.id, row.label), len(distinct)) == len(distinct):
                distinct.append(row)
        self._distinct = images.with_rows(distinct)
        self._place = torch.tensor([places[row.id, row.label] for row in images.rows])
        self._balancing = 1 / images.labels.bincount()[images.labels].double()
        self._device, self._has_defects = device, defects
        planes = images.spec.channels + images.has_masks
        needed = 4 * len(distinct) * planes * images.spec.height * images.spec.width
        self._resident = self._read(None) if needed <= resident_budget(device) else None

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
            return self._read(places.tolist())
        return self._resident[places.to(self._device)]

    def _read(self, places: list[int] | None) -> Batch:
        batch = self._distinct.batch(places).to(self._device)
        return batch if self._has_defects else replace(batch, defects=None)
