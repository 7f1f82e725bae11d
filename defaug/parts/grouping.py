"""Decide which photos show the same physical part."""

import re
import statistics
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from scipy.cluster.hierarchy import DisjointSet

from defaug.errors import InputError
from defaug.formats.photo import COPY_ENDING, Photo

_COUNTER = re.compile(r"(\d{1,18})\D*$")
BURST_EVIDENCE = 20


@dataclass(frozen=True)
class Shot:
    """A real photo, as far as grouping is concerned."""

    photo: Photo
    name: str
    """Its path below the data's root."""
    id: str


def named_by_pattern(shots: list[Shot], pattern: str) -> list[Shot]:
    """The part is the pattern's groups, or else its whole match. A CSV's group comes first."""
    named = []
    for shot in shots:
        match = re.search(pattern, shot.name) or re.search(pattern, shot.photo.path.name)
        if not match and not shot.photo.group:
            raise InputError(f"data.group_pattern: '{pattern}' does not match {shot.name}.")
        found = match and "/".join(text or "" for text in match.groups() or [match[0]])
        named.append(replace(shot, photo=replace(shot.photo, group=shot.photo.group or found)))
    return named


def find_parts(shots: list[Shot], alike: Iterable[tuple[int, int]]) -> tuple[list[str], list[str]]:
    """Each photo's part by what is certain, and by what is certain or likely."""
    parts = DisjointSet(range(len(shots)))
    _join_equal(parts, shots, lambda shot: shot.id)
    _join_equal(parts, shots, lambda shot: shot.photo.group)
    _join_equal(parts, shots, lambda shot: shot.photo.derivation and shot.photo.derivation.sources)
    certain = _names(parts, shots)

    copied = {_original(shot) for shot in shots if COPY_ENDING.search(shot.photo.path.stem)}
    _join_equal(parts, shots, lambda shot: _original(shot) if _original(shot) in copied else None)

    def join_unless_both_named(pairs: Iterable[tuple[int, int]]) -> None:
        for first, second in pairs:
            if not (shots[first].photo.group and shots[second].photo.group):
                parts.merge(first, second)

    join_unless_both_named(alike := list(alike))
    if alike:
        join_unless_both_named(list(_bursts(parts, shots)))
    return certain, _names(parts, shots)


def _original(shot: Shot) -> str:
    """The name without the ending that Roboflow or a file manager gives to a copy."""
    stem = shot.photo.path.stem
    original = COPY_ENDING.sub("", stem)
    # Roboflow spreads copies over its folders; a file manager's copy stays beside its original.
    return original if ".rf." in stem else str(shot.photo.path.parent / original)


def _join_equal(parts: DisjointSet, shots: list[Shot], key: Callable[[Shot], Hashable]) -> None:
    first: dict[Hashable, int] = {}
    for index, shot in enumerate(shots):
        if value := key(shot):
            parts.merge(first.setdefault(value, index), index)


def _bursts(parts: DisjointSet, shots: list[Shot]) -> Iterator[tuple[int, int]]:
    """Photos taken in one burst, which may show one part from sides that look nothing alike.

    The parts found so far tell how far a file name's counter or clock moves between shots of one
    part. That is used only if it moves much further between parts, which plain numbering doesn't.
    """
    matches = ((_COUNTER.search(shot.photo.path.stem), index) for index, shot in enumerate(shots))
    timeline = sorted((int(match[1]), index) for match, index in matches if match)
    gaps = [(later - earlier, a, b) for (earlier, a), (later, b) in pairwise(timeline)]
    within = [gap for gap, a, b in gaps if parts.connected(a, b)]
    between = [gap for gap, a, b in gaps if not parts.connected(a, b)]
    if min(len(within), len(between)) >= BURST_EVIDENCE:
        reach = 2 * statistics.quantiles(within, n=20)[-1]
        if statistics.quantiles(between, n=4)[-1] > 5 * reach:
            yield from ((a, b) for gap, a, b in gaps if gap <= reach)


def _names(parts: DisjointSet, shots: list[Shot]) -> list[str]:
    """A part is called what the user calls it, or else after its first photo."""
    names = [""] * len(shots)
    for members in parts.subsets():
        given = [group for index in members if (group := shots[index].photo.group)]
        name = min(given or [shots[index].name for index in members])
        for index in members:
            names[index] = name
    return names
