"""Keep together the photos in one folder, where folders seem to be parts."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from defaug.errors import InputError
from defaug.formats.files import Files
from defaug.formats.options import Reading
from defaug.formats.photo import Photo
from defaug.formats.tree import Chain

FEWEST_PARTS = 3
"""One for each side."""


def within_classes(
    files: Files, photos: list[Photo], below: Sequence[Chain], options: Reading
) -> list[Photo]:
    """`below` has each photo's folders under that of its class. The first clear level counts."""
    scopes = [photo.label for photo in photos]
    doubts: list[tuple[str, list[str]]] = []
    for names in _levels(photos, below):
        if doubts and 2 * sum(map(bool, names)) < sum(map(bool, below)):
            break
        keys = _keys(photos, names, scopes)
        if not (doubt := _doubt(photos, names, keys)):
            return _kept_together(photos, keys, options)
        doubts.append((doubt, keys))
    if not doubts:
        return photos
    doubt, keys = doubts[0]
    if options.subfolders is None and not options.group_pattern:
        raise InputError(
            f"{files.root}: {doubt}. Set data.subfolders=parts if each sub-folder holds one part, "
            "data.subfolders=ignore if they are cameras, days or kinds, or else data.class_level."
        )
    return _kept_together(photos, keys, options) if options.subfolders else photos


def across_classes(
    photos: list[Photo], chains: Sequence[Chain], options: Reading, fewest: int
) -> list[Photo]:
    """Folders that hold any class are mostly batches, so it takes `fewest` to make them parts."""
    scopes, last = [""] * len(photos), None
    for names in _levels(photos, chains):
        last = _keys(photos, names, scopes)
        if len(set(last) - {""}) >= fewest and (
            statistics.median_high(_parts_by_class(photos, last).values()) >= FEWEST_PARTS
        ):
            return _kept_together(photos, last, options)
        scopes = [f"{scope}/{name}" for scope, name in zip(scopes, names, strict=True)]
    return _kept_together(photos, last, options) if last and options.subfolders else photos


def _levels(photos: list[Photo], chains: Sequence[Chain]) -> list[list[str]]:
    """Each photo's folder on each level, without levels that tell no photos apart."""
    levels = []
    for level in range(max(map(len, chains), default=0)):
        names = [chain[level].casefold() if len(chain) > level else "" for chain in chains]
        pairs = {(name, photo.label.casefold()) for name, photo in zip(names, photos, strict=True)}
        if len(set(names)) > 1 and any(name not in ("", label) for name, label in pairs):
            levels.append(names)
    return levels


def _keys(photos: list[Photo], names: list[str], scopes: list[str]) -> list[str]:
    """A name is one part wherever it lies, unless plain numbering starts again in each place."""
    places = [f"{photo.side or ''}/{scope}" for photo, scope in zip(photos, scopes, strict=True)]
    named = {(place, name) for place, name in zip(places, names, strict=True) if name}
    starts = {place for place, name in named if name.lstrip("0") in ("", "1")}
    if all(name.isdigit() for _, name in named) and starts == {place for place, _ in named}:
        keyed = zip(places, names, strict=True)
        return [name and "/".join(filter(None, [*place.split("/"), name])) for place, name in keyed]
    return names


def _parts_by_class(photos: list[Photo], keys: list[str]) -> Counter[str]:
    parts = {(photo.label, key or photo.path) for photo, key in zip(photos, keys, strict=True)}
    return Counter(label for label, _ in parts)


def _doubt(photos: list[Photo], names: list[str], keys: list[str]) -> str | None:
    sizes = Counter((photo.label, key) for photo, key in zip(photos, keys, strict=True) if key)
    counts, distinct = _parts_by_class(photos, keys), len(set(keys) - {""})
    for (label, key), size in sizes.items():
        if size > 1 and counts[label] < FEWEST_PARTS:
            return f"the class '{label}' has too few sub-folders, such as '{key}', to split by them"
    recur = len(counts) > 1 and len(sizes) == distinct * len(counts)
    typical = statistics.median(sizes.values())
    if recur and typical > 1 and (distinct <= 4 or distinct < min(typical, 9)):
        return f"the same few sub-folders, such as '{max(names)}', are in every class"
    sides = defaultdict(set)
    for photo, key in zip(photos, keys, strict=True):
        sides[key].add(photo.side)
    held = [own for key, own in sides.items() if key and own & {"val", "test"}]
    if 2 * sum("train" in own for own in held) > len(held):
        return f"the same sub-folders, such as '{max(names)}', are on several sides"
    return None


def _kept_together(photos: list[Photo], keys: list[str], options: Reading) -> list[Photo]:
    def kept(photo: Photo, key: str) -> Photo:
        if options.subfolders == "parts":
            return replace(photo, group=key)
        return replace(photo, hints=(*photo.hints, f"folder:{key}"))

    if options.subfolders == "ignore" or (options.group_pattern and not options.subfolders):
        return photos
    return [kept(photo, key) if key else photo for photo, key in zip(photos, keys, strict=True)]
