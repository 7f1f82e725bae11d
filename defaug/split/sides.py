"""The three sides of a run, in a form that only the training side has decided."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from defaug.data.load import Photos
from defaug.data.options import USUAL_SHARE, Split
from defaug.data.working_size import default_size, spec_of
from defaug.errors import InputError
from defaug.formats.photo import GUESSED, Side
from defaug.hashing import derive_seed
from defaug.samples.images import Images
from defaug.samples.sample import Sample
from defaug.samples.spec import Size
from defaug.split.assign import assign_folds, assign_sides


@dataclass(frozen=True)
class Sides:
    train: Images
    val: Images
    test: Images
    photos: Photos
    assignment: tuple[Side | None, ...]
    """The side of each row of `photos`. A row that would leak has none."""
    notes: tuple[str, ...]
    is_stated: bool = False

    def at(self, size: Size) -> "Sides":
        """The same split at another working size."""
        return self._changed(spec=replace(self.train.spec, height=size[0], width=size[1]))

    def with_classes(self, names: Iterable[str]) -> "Sides":
        """With further classes, which no photo has."""
        return self._changed(classes=tuple(dict.fromkeys([*self.train.classes, *names])))

    def _changed(self, **changes: Any) -> "Sides":
        train, val, test = (replace(side, **changes) for side in (self.train, self.val, self.test))
        return replace(self, train=train, val=val, test=test)

    def more(self, side: Side) -> str:
        """Advice on getting more parts onto a side."""
        if self.is_stated:
            return f"The data states its own split: set split.anew=true, and raise split.{side}."
        return f"Raise split.{side}, or add photos."

    def refuse_leak(self, sources: frozenset[str], what: str) -> None:
        """The last line of defence: nothing that is scored may descend from a held-out photo."""
        for row in (*self.val.rows, *self.test.rows):
            if row.id in sources or not row.sources.isdisjoint(sources):
                raise InputError(f"{what} descends from the held-out photo {row.name}.")


def divide(photos: Photos, split: Split, seed: int, round_: int = 0) -> Sides:
    """Another `round_` draws other validation parts, and leaves the test as it is."""
    fixed = {} if split.anew else _stated_sides(photos)
    parts = assign_sides(_members(photos), split, derive_seed(seed, "split"), fixed, round_)
    notes = []
    if fixed and split.test and "test" not in parts.values():
        notes.append("The data's own split has no test side. To make one, set split.anew=true.")
    elif len(fixed) == len(parts) and (split.test != USUAL_SHARE or split.shots):
        notes.append("The data's own split is used. To use the recipe's, set split.anew=true.")
    return _placed(photos, parts, bool(fixed), notes)


def folded(photos: Photos, count: int, seed: int) -> tuple[Sides, list[Sides]]:
    """Every photo in training, and the folds that each test some of the parts."""
    parts = {part for _, part in _members(photos)}

    def testing(tested: set[str]) -> Sides:
        sides: dict[str, Side] = {part: "test" if part in tested else "train" for part in parts}
        return _placed(photos, sides, False, [])

    folds = assign_folds(_members(photos), count, derive_seed(seed, "split"))
    return testing(set()), list(map(testing, folds))


def _real(photos: Photos) -> Iterator[tuple[Sample, Side | None]]:
    return ((row, row.photo.side) for row in photos.rows if row.photo and row.origin == "real")


def _members(photos: Photos) -> set[tuple[int, str]]:
    shown = (
        (label, row.group)
        for row, _ in _real(photos)
        for label in (row.label, *(photos.shown[row.photo] if row.photo else ()))
    )
    return set(shown)


def _stated_sides(photos: Photos) -> dict[str, Side]:
    first: dict[str, tuple[Sample, Side]] = {}
    claims: dict[str, set[Side]] = defaultdict(set)
    for row, side in _real(photos):
        if side and row.photo:
            other, its_side = first.setdefault(photos.certain_groups[row.photo], (row, side))
            if its_side != side:
                raise InputError(
                    f"{other.name} is in {its_side} and {row.name} in {side}, but both show the "
                    f"part '{row.group.removeprefix(GUESSED)}'. Keep a part on one side, or set "
                    "split.anew=true."
                )
            claims[row.group].add(side)
    precedence: tuple[Side, ...] = ("train", "val", "test")
    return {group: min(claimed, key=precedence.index) for group, claimed in claims.items()}


def _placed(photos: Photos, parts: Mapping[str, Side], is_stated: bool, notes: list[str]) -> Sides:
    notes = [*photos.listing.notes, *notes]
    if photos.broken:
        notes.append(f"{len(photos.broken)} unreadable photos were left out.")
    sides = {
        row: parts[row.group]
        for row, stated in _real(photos)
        if not is_stated or stated in (None, parts[row.group])
    }
    if strays := [row for row, _ in _real(photos) if row not in sides]:
        notes.append(
            f"{len(strays)} held-out photos, such as {strays[0].name}, seem to show a part on "
            "another side and were left out. If they are other parts, name the parts."
        )
    held = [row for row, side in sides.items() if side != "train"]
    made = [row for row in photos.rows if row.origin != "real"]
    sides |= dict.fromkeys(safe := _independent(made, held), "train")
    if len(safe) < len(made):
        notes.append(
            f"{len(made) - len(safe)} synthetic images were left out, because they descend from "
            "held-out parts or have lost their manifest."
        )
    trained = {row.label for row, side in sides.items() if side == "train"}
    if missing := {row.label for row in photos.rows} - trained:
        names = ", ".join(f"'{photos.classes[label]}'" for label in sorted(missing))
        raise InputError(f"{photos.options.path}: no training photo has the class {names}.")

    def rows(name: Side) -> tuple[Sample, ...]:
        # Ordered by content, so that the order of the files changes no result.
        return tuple(sorted((r for r in sides if sides[r] == name), key=lambda r: (r.label, r.id)))

    options, training = photos.options, rows("train")
    spec = spec_of(training, options, options.shape or default_size(training, options))
    train = Images(spec, photos.classes, training, photos.good)
    val, test = train.with_rows(rows("val")), train.with_rows(rows("test"))
    result = Sides(
        train, val, test, photos, tuple(map(sides.get, photos.rows)), tuple(notes), is_stated
    )
    result.refuse_leak(train.sources, "the training set")
    return result


def _independent(made: list[Sample], held: list[Sample]) -> list[Sample]:
    """The synthetic images into which no held-out part can have gone."""

    def parts(row: Sample) -> set[str]:
        known = row.photo and row.photo.derivation
        names = row.group, row.photo and row.photo.group, *(known.parts if known else ())
        return {name.removeprefix(GUESSED).casefold() for name in names if name}

    ids = {identity for row in held for identity in (row.id, *row.sources)}
    names = {name for row in held for name in parts(row)}
    return [
        row
        for row in made
        if not held
        or (row.sources and ids.isdisjoint(row.sources) and names.isdisjoint(parts(row)))
    ]
