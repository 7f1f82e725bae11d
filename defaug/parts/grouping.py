"""Decide which photos show the same physical part."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from scipy.cluster.hierarchy import DisjointSet

from defaug.documents import read_json, write_json
from defaug.formats.photo import COPY_ENDING, GUESSED
from defaug.parts.likeness import Likeness, compare
from defaug.parts.names import Pair, bursts, part_field
from defaug.parts.thumbnail import Thumbnail
from defaug.runtime.cache import cached
from defaug.runtime.progress import say

REVISION = 5
FIXTURE_PHOTOS, FIXTURE_SHARE = 4, 0.1


@dataclass(frozen=True)
class Shot:
    """A real photo, as far as grouping is concerned."""

    name: str
    """Its path below the data's root."""
    ids: tuple[str, ...]
    """The hash of its pixels, then that of the photo from which defaug wrote it."""
    label: str
    group: str | None
    hints: tuple[str, ...]
    thumbnail: Callable[[], Thumbnail]


@dataclass(frozen=True)
class Parts:
    certain: list[str]
    """Each photo's part by the user's names and equal pixels alone."""
    likely: list[str]


def find_parts(shots: Sequence[Shot], by_likeness: bool) -> Parts:
    """Copies always stay together. Two parts that the user named apart join for nothing less."""
    parts = DisjointSet(range(len(shots)))

    def join_equal(keys: Iterable[Iterable[Hashable]]) -> None:
        first: dict[Hashable, int] = {}
        for index, mine in enumerate(keys):
            for key in filter(None, mine):
                parts.merge(first.setdefault(key, index), index)

    def join_unnamed(pairs: Iterable[Pair]) -> None:
        for first, second in list(pairs):
            if not (shots[first].group and shots[second].group):
                parts.merge(first, second)

    join_equal(shot.ids for shot in shots)
    join_equal([shot.group] for shot in shots)
    certain = _names(parts, shots, hints := [shot.hints for shot in shots])

    join_equal(hints)
    copied = {_original(s) for s in shots if COPY_ENDING.search(PurePosixPath(s.name).stem)}
    join_equal({_original(shot)} & copied for shot in shots)
    if by_likeness and len(shots) > 1:
        alike = likeness_of(shots)
        for pair in alike.copies:
            parts.merge(*pair)
        names, labels = [shot.name for shot in shots], [shot.label for shot in shots]
        repeats = _without_fixtures(alike.repeats, labels)
        join_unnamed(set(repeats) & set(alike.firm))
        fields = part_field(names, labels, alike.nearest, parts.__getitem__)
        fields = ["" if s.group or s.hints else f for s, f in zip(shots, fields, strict=True)]
        join_equal(hints := [(f,) if f else s.hints for s, f in zip(shots, fields, strict=True)])
        join_unnamed(
            pair for pair in (*repeats, *alike.partial) if not all(fields[i] for i in pair)
        )
        if not any(fields):
            join_unnamed(bursts(names, parts.connected))
    return Parts(certain, _names(parts, shots, hints))


def likeness_of(shots: Sequence[Shot]) -> Likeness:
    # In the order of their content, so that names and exact copies change nothing.
    distinct = [index for _, index in sorted({s.ids[0]: i for i, s in enumerate(shots)}.items())]
    everything_is_named = all(shot.group for shot in shots)

    def build(folder: Path) -> None:
        say(f"Looking for photos of the same part among {len(distinct):,}")
        found = compare([shots[index].thumbnail() for index in distinct], everything_is_named)
        write_json(folder / "pairs.json", asdict(found))

    key = REVISION, everything_is_named, [shots[index].ids[0] for index in distinct]
    kinds = read_json(cached("parts", key, build) / "pairs.json").values()
    return Likeness(*([(distinct[a], distinct[b]) for a, b in pairs] for pairs in kinds))


def _without_fixtures(repeats: list[Pair], labels: Sequence[str]) -> list[Pair]:
    """Many look-alikes in several classes are small parts on one backdrop, not one part."""
    sets = DisjointSet(range(len(labels)))
    for pair in repeats:
        sets.merge(*pair)
    fixtures = {
        index
        for members in sets.subsets()
        if len(members) > FIXTURE_SHARE * len(labels)
        and sum(n >= FIXTURE_PHOTOS for n in Counter(labels[i] for i in members).values()) > 1
        for index in members
    }
    return [pair for pair in repeats if pair[0] not in fixtures]


def _original(shot: Shot) -> str:
    """The name without the ending that Roboflow or a file manager gives to a copy."""
    path = PurePosixPath(shot.name)
    original = COPY_ENDING.sub("", path.stem)
    # Roboflow spreads copies over its folders; a file manager's copy stays beside its original.
    return original if ".rf." in path.stem else str(path.parent / original)


def _names(parts: DisjointSet, shots: Sequence[Shot], hints: list[tuple[str, ...]]) -> list[str]:
    """The split goes by these names, so they must outlast the coming and going of photos."""
    names = [""] * len(shots)
    for members in parts.subsets():
        mine = [shots[index] for index in members]
        hinted = [hint.removeprefix(GUESSED) for index in members for hint in hints[index]]
        guess = GUESSED + min(hinted or [shot.name for shot in mine])
        name = min((shot.group for shot in mine if shot.group), default=guess)
        for index in members:
            names[index] = name
    return names
