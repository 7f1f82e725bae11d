"""`load_images`: from a path to decoded photos that know their parts."""

from __future__ import annotations

import os
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from defaug.data.options import Data
from defaug.data.scan import Facts, scan, signatures_in
from defaug.documents import read_json, write_json
from defaug.errors import InputError, listing, suggest
from defaug.formats.files import Listing
from defaug.formats.photo import Photo
from defaug.formats.recognise import list_photos
from defaug.options import validated
from defaug.parts.grouping import Shot, find_parts, named_by_pattern
from defaug.parts.likeness import alike_pairs
from defaug.registry import registry
from defaug.runtime.cache import cached
from defaug.runtime.progress import say
from defaug.samples.blocks import Block
from defaug.samples.images import Images, Row
from defaug.samples.spec import ImageSpec

DEFAULT_SIZE = (128, 128)
GROUPING_REVISION = 1
MOSTLY_MASKED = 0.9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Photos(Images):
    """A data set before it is split. Its spec is for viewing: a run takes its own from training."""

    options: Data
    listing: Listing
    facts: tuple[Facts, ...]
    """One for each row."""
    certain_groups: tuple[str, ...]
    """Each row's part by the user's names and equal pixels alone, without any likeness."""
    broken: tuple[str, ...]
    conflicts: tuple[str, ...]

    def with_rows(self, rows: Iterable[Row]) -> Images:
        return Images(self.spec, self.classes, tuple(rows), self.good)

    @property
    def paths(self) -> list[Path]:
        """Each row's file."""
        return [self.listing.photos[facts.number].path for facts in self.facts]

    @property
    def faults(self) -> list[str]:
        return [*(() if self.options.skip_broken else self.broken), *self.conflicts]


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
    _check_labels(found, options)
    size = options.shape or ((options.crop,) * 2 if options.crop else DEFAULT_SIZE)
    result, folder = scan(found.photos, size, options.replace(good=options.good or found.good))
    if not result.facts:
        raise InputError(f"no photo can be used:{listing(result.broken, 50)}")
    if not options.crop:
        _check_masks(found, result.facts)
    certain, likely = _parts(found, result.facts, folder, options)
    # A class whose photos are all broken is gone, so the names come from what was decoded.
    classes = tuple(sorted({facts.label for facts in result.facts}))
    labels = {name: label for label, name in enumerate(classes)}
    block = cache(lambda name: Block(folder, name))

    def row(facts: Facts) -> Row:
        photo = replace(found.photos[facts.number], label=facts.label, window=facts.window)
        known = photo.derivation
        sources = known.sources or frozenset() if known else frozenset([facts.id])
        origin, stage = (known.origin, known.stage) if known else ("real", "")
        place, group = (block(facts.block), facts.index), likely.get(facts.number, "")
        kind = facts.id, labels[facts.label], origin, stage, sources
        return Row(*kind, *place, facts.mask_id, group, photo, facts.size)

    return Photos(
        spec_of(result.facts, size),
        classes,
        tuple(map(row, result.facts)),
        labels.get(options.good or found.good or ""),
        options=options,
        listing=found,
        facts=tuple(result.facts),
        certain_groups=tuple(certain.get(facts.number, "") for facts in result.facts),
        broken=tuple(result.broken),
        conflicts=tuple(_conflicts(found, result.facts)),
    )


def spec_of(facts: Sequence[Facts], size: tuple[int, int]) -> ImageSpec:
    """The spec that suits some photos. White is the least usual camera depth that holds them."""
    channels = max(item.channels for item in facts)
    if not (peaks := [item.peak for item in facts if item.depth == 16]):
        return ImageSpec(*size, channels)
    bits = next(bits for bits in (8, 10, 12, 14, 16) if max(peaks) < 1 << bits)
    return ImageSpec(*size, channels, 16, (1 << bits) - 1)


def _locate(path: str | Path | None) -> Path:
    if path is None:
        raise InputError("no photos were given. Pass --data PATH, or set data.path.")
    if isinstance(path, Path):
        return path
    name = path.removeprefix("sample:")
    return cached("samples", (name, registry().version), registry().sample(name))


def _check_labels(found: Listing, options: Data) -> None:
    spellings: dict[str, dict[str, Path]] = defaultdict(dict)
    for photo in found.photos:
        plain = unicodedata.normalize("NFC", photo.label).casefold().strip()
        spellings[plain].setdefault(photo.label, photo.path)
    for variants in spellings.values():
        if len(variants) > 1:
            named = " and ".join(f"'{label}' ({path})" for label, path in variants.items())
            raise InputError(f"the classes {named} differ only in case or spacing. Use one name.")
    labels = [label for variants in spellings.values() for label in variants]
    if options.good is not None and options.good not in labels:
        raise InputError(
            f"data.good: no class is named '{options.good}'. {suggest(options.good, labels)}"
        )


def _parts(
    found: Listing, facts: list[Facts], folder: Path, options: Data
) -> tuple[dict[int, str], dict[int, str]]:
    """The certain and the likely part of each real photo, by its number in the listing."""
    ids = {f.number: f.frame_id for f in facts if not found.photos[f.number].is_synthetic}
    root = f"{found.root.as_posix()}/"
    shots = [
        Shot(
            found.photos[number], found.photos[number].path.as_posix().removeprefix(root), frame_id
        )
        for number, frame_id in ids.items()
    ]
    if options.group_pattern:
        shots = named_by_pattern(shots, options.group_pattern)
    alike: list[tuple[int, int]] = []
    if options.find_parts and not all(shot.photo.group for shot in shots):
        # Exact copies would crowd out a photo's other relatives, so one stands for them all.
        distinct = list({shot.id: index for index, shot in enumerate(shots)}.values())
        numbers = list(ids)

        def compare(entry: Path) -> None:
            say(f"Looking for photos of the same part among {len(distinct):,}")
            pairs = alike_pairs(signatures_in(folder)[[numbers[index] for index in distinct]])
            write_json(entry / "pairs.json", list(pairs))

        key = (GROUPING_REVISION, [shots[index].id for index in distinct])
        pairs = read_json(cached("parts", key, compare) / "pairs.json")
        alike = [(distinct[first], distinct[second]) for first, second in pairs]
    certain, likely = find_parts(shots, alike)
    return dict(zip(ids, certain, strict=True)), dict(zip(ids, likely, strict=True))


def _conflicts(found: Listing, facts: list[Facts]) -> Iterable[str]:
    first: dict[str, Photo] = {}
    for number, frame_id in {item.number: item.frame_id for item in facts}.items():
        photo = found.photos[number]
        if (
            not photo.is_synthetic
            and (twin := first.setdefault(frame_id, photo)).label != photo.label
        ):
            yield (
                f"{twin.path} ('{twin.label}') and {photo.path} ('{photo.label}') are the same "
                "photo in two classes."
            )


def _check_masks(found: Listing, facts: list[Facts]) -> None:
    drawn = [item for item in facts if found.photos[item.number].mask and item.defect_share]
    if drawn and statistics.median(item.defect_share for item in drawn) > MOSTLY_MASKED:
        raise InputError(
            f"the masks, such as {found.photos[drawn[0].number].mask}, cover most of their photos. "
            "Draw defects white on black, or set data.masks=false."
        )
