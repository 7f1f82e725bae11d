"""`load_images`: from a path to samples that know their defects, class and part."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from defaug.data.crops import crops
from defaug.data.good import guess_good
from defaug.data.options import Data
from defaug.data.scan import Frame, scan, thumbnail_of
from defaug.data.working_size import default_size, spec_of
from defaug.defects import Defects
from defaug.errors import InputError, listing, suggest
from defaug.formats.files import Listing
from defaug.formats.photo import Photo
from defaug.formats.recognise import list_photos
from defaug.options import validated
from defaug.parts.grouping import Shot, find_parts
from defaug.registry import registry
from defaug.runtime.cache import cached
from defaug.samples.images import Images
from defaug.samples.sample import Sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Photos(Images):
    """A data set before it is split. Its spec is for viewing: a run takes its own from training."""

    options: Data
    listing: Listing
    frames: dict[Photo, Sample]
    """Each photo whole, where the rows may be crops."""
    shots: dict[Photo, Shot]
    """The real photos, as grouping saw them."""
    certain_groups: dict[Photo, str]
    """Their parts by the user's names and equal pixels alone."""
    shown: dict[Photo, tuple[int, ...]]
    """The classes of each photo's defects."""
    good_reason: str
    broken: tuple[str, ...]
    conflicts: tuple[str, ...]

    def with_rows(self, rows: Iterable[Sample]) -> Images:
        return Images(self.spec, self.classes, tuple(rows), self.good)

    def uncropped(self, images: Images) -> Images:
        photos = dict.fromkeys(row.photo for row in images.rows)
        return (
            images.with_rows(self.frames[photo] for photo in photos if photo)
            if self.options.crop
            else images
        )

    @property
    def paths(self) -> list[Path]:
        """Each row's file."""
        return [row.photo.path for row in self.rows if row.photo]

    @property
    def files(self) -> list[Path]:
        """All that the user gave, which no command may replace."""
        named = [path for photo in self.listing.photos for path in (photo.path, photo.mask)]
        return [path for path in (self.options.path, *named) if isinstance(path, Path)]

    @property
    def faults(self) -> list[str]:
        return [*(() if self.options.skip_broken else self.broken), *self.conflicts]

    @property
    def about_good(self) -> str:
        if self.good is None:
            return "No class is known to be good. To count missed defects, set data.good."
        return f"The good class is '{self.classes[self.good]}', {self.good_reason}."


def load_images(path: str | os.PathLike[str], **options: Any) -> Photos:
    """Read a folder, a CSV or an annotated set. The keywords are those of a recipe's `data`."""
    return load(validated(Data, {"path": path, **options}, "load_images"))


def load(options: Data) -> Photos:
    photos = survey(options)
    if faults := photos.faults:
        hint = "" if photos.conflicts else "\nTo leave them out, set data.skip_broken=true."
        raise InputError(f"these photos cannot be used:{listing(faults)}{hint}")
    return photos


def survey(options: Data) -> Photos:
    """Load what can be loaded, and list the faults instead of raising them."""
    found = list_photos(_locate(options.path), options)
    listed = _listed_classes(found, options)
    scanned = list(scan(found.photos, listed, None if options.crop else options.shape))
    frames = [frame for frame in scanned if isinstance(frame, Frame)]
    broken = [fault for fault in scanned if isinstance(fault, str)]
    good, reason = _good(frames, found, options)
    if options.crop:
        broken += (_uncroppable(frame) for frame in frames if not _can_crop(frame, good))
        frames = [frame for frame in frames if _can_crop(frame, good)]
    if not frames:
        raise InputError(f"no photo can be used:{listing(broken, 50)}")

    # A class whose photos are all broken is gone, so the names come from what was decoded.
    classes = tuple(sorted({name for f in frames for name in (f.photo.label, *f.areas)}))
    labels = {name: label for label, name in enumerate(classes)}
    if list(classes) != listed:
        renumbered = {listed.index(name): label for name, label in labels.items()}
        frames = [_relabelled(frame, renumbered) for frame in frames]
    real = [frame for frame in frames if not frame.photo.is_synthetic]
    shots = {frame.photo: _shot(frame, found.root, options.group_pattern) for frame in real}
    parts = find_parts(list(shots.values()), options.find_parts)
    groups = dict(zip(shots, parts.likely, strict=True))
    rows = [_sample(f, labels[f.photo.label], good, groups.get(f.photo, "")) for f in frames]
    whole = {frame.photo: row for frame, row in zip(frames, rows, strict=True)}
    if options.crop:
        rows = [crop for row in rows for crop in crops(row, options.crop, labels.get(good or ""))]

    return Photos(
        spec_of(rows, options, options.shape or default_size(rows, options)),
        classes,
        tuple(rows),
        labels.get(good or ""),
        options=options,
        listing=found,
        frames=whole,
        shots=shots,
        certain_groups=dict(zip(shots, parts.certain, strict=True)),
        shown={frame.photo: tuple(labels[name] for name in frame.areas) for frame in frames},
        good_reason=reason,
        broken=tuple(broken),
        conflicts=tuple(_conflicts(real, good)),
    )


def _locate(path: str | Path | None) -> Path:
    if path is None:
        raise InputError("no photos were given. Pass --data PATH, or set data.path.")
    if isinstance(path, Path):
        return path
    name = path.removeprefix("sample:")
    return cached("samples", (name, registry().version), registry().sample(name))


def _listed_classes(found: Listing, options: Data) -> list[str]:
    homes = dict.fromkeys(found.defect_classes, found.root)
    homes |= {photo.label: photo.path for photo in found.photos}
    spellings = defaultdict(list)
    for name in sorted(homes):
        spellings[unicodedata.normalize("NFC", name).casefold().strip()].append(name)
    for variants in spellings.values():
        if len(variants) > 1:
            named = " and ".join(f"'{name}' ({homes[name]})" for name in variants)
            raise InputError(f"the classes {named} differ only in case or spacing. Use one name.")
    if options.good is not None and options.good not in homes:
        raise InputError(
            f"data.good: no class is named '{options.good}'. {suggest(options.good, homes)}"
        )
    return sorted(homes)


def _good(frames: Sequence[Frame], found: Listing, options: Data) -> tuple[str | None, str]:
    if options.good is not None:
        return options.good, "as data.good says"
    if found.good is not None or not options.guess_good:
        return found.good, "as the annotations say"
    counts = Counter(frame.photo.label for frame in frames)
    marked = {frame.photo.label for frame in frames if frame.areas}
    annotated = {frame.photo.label for frame in frames if frame.marks}
    return guess_good(counts, marked, annotated) or (None, "")


def _can_crop(frame: Frame, good: str | None) -> bool:
    return frame.photo.label == good or bool(frame.areas.keys() - {good})


def _uncroppable(frame: Frame) -> str:
    return (
        f"{frame.photo.path}: has no marked defect for data.crop to cut around. If its class is "
        f"free of defects, set data.good={frame.photo.label}."
    )


def _relabelled(frame: Frame, labels: dict[int, int]) -> Frame:
    marks = frame.marks and Defects.decoded(frame.marks).relabelled(labels).encoded()
    return replace(frame, marks=marks)


def _shot(frame: Frame, root: Path, pattern: str | None) -> Shot:
    photo, group, hints = frame.photo, frame.photo.group, frame.photo.hints
    name = photo.path.as_posix().removeprefix(f"{root.as_posix()}/")
    if pattern and (match := re.search(pattern, name) or re.search(pattern, photo.path.name)):
        part = "/".join(text or "" for text in match.groups() or [match[0]])
        group, hints = (group or part, (part,)) if match[0] else (group, hints)
    elif pattern and not group:
        raise InputError(f"data.group_pattern: '{pattern}' does not match {name}.")
    ids = frame.pixels.frame_id, *sorted((photo.derivation and photo.derivation.sources) or ())
    return Shot(name, ids, photo.label, group, hints, partial(thumbnail_of, frame.pixels))


def _sample(frame: Frame, label: int, good: str | None, group: str) -> Sample:
    identity, known = frame.pixels.frame_id, frame.photo.derivation
    flawed = sum(area for name, area in frame.areas.items() if name != good)
    share = min(1, flawed / math.prod(frame.pixels.size))
    sample = Sample(
        identity, label, frame.pixels, frame.marks, share, group=group, photo=frame.photo
    )
    if not known:
        return replace(sample, sources=frozenset([identity]))
    sources = known.sources or frozenset()
    return replace(
        sample, origin=known.origin, stage=known.stage, sources=sources, made_from=known.made_from
    )


def _conflicts(frames: Sequence[Frame], good: str | None) -> Iterator[str]:
    first: dict[str, Photo] = {}
    for photo, pixels in ((frame.photo, frame.pixels) for frame in frames):
        if (twin := first.setdefault(pixels.frame_id, photo)).label != photo.label:
            yield (
                f"{twin.path} ('{twin.label}') and {photo.path} ('{photo.label}') are the same "
                "photo in two classes."
            )
    for frame in frames:
        if frame.photo.label == good and (flaws := frame.areas.keys() - {good}):
            yield f"{frame.photo.path}: is in the good class, but has a '{min(flaws)}' defect."
