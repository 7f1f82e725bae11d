"""The three sides of a run, in a form that only the training side has decided."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from defaug.data.load import DEFAULT_SIZE, Photos, load, spec_of
from defaug.data.options import Split
from defaug.data.scan import Facts
from defaug.errors import InputError
from defaug.formats.photo import Side
from defaug.hashing import derive_seed
from defaug.samples.images import Images, Row
from defaug.split.assign import assign_sides

DEFAULT_SCALES = (1, 1.5, 2, 3, 4)
VANISHED = 0.1


@dataclass(frozen=True)
class Sides:
    train: Images
    val: Images
    test: Images
    photos: Photos
    assignment: tuple[Side | None, ...]
    """The side of each row of `photos`. A row that would leak has none."""
    notes: tuple[str, ...]

    def more(self, side: Side) -> str:
        """Advice on getting more parts onto a side."""
        if any(map(_stated, self.photos.rows)):
            return f"The data states its own split: set split.anew=true, and raise split.{side}."
        return f"Raise split.{side}, or add photos."

    def refuse_leak(self, sources: frozenset[str], what: str) -> None:
        """The last line of defence: nothing that is scored may descend from a held-out photo."""
        for row in (*self.val.rows, *self.test.rows):
            if row.id in sources or not row.sources.isdisjoint(sources):
                name = row.photo.path if row.photo else row.id
                raise InputError(f"{what} descends from the held-out photo {name}.")


def divide(photos: Photos, split: Split, seed: int) -> Sides:
    notes = list(photos.listing.notes)
    if photos.broken:
        notes.append(f"{len(photos.broken)} unreadable photos were left out.")
    assignment = _place_synthetic(photos, _place_real(photos, split, seed, notes), notes)
    trained = [index for index, side in enumerate(assignment) if side == "train"]
    if missing := set(range(len(photos.classes))) - {photos.rows[i].label for i in trained}:
        names = ", ".join(f"'{photos.classes[label]}'" for label in sorted(missing))
        raise InputError(f"{photos.options.path}: no training photo has the class {names}.")

    facts = [photos.facts[index] for index in trained]
    size = photos.spec.size
    if photos.options.size is None and not photos.options.crop:
        size = default_size(facts)
    notes += _check_defects(photos, trained, size)
    if size != photos.spec.size:
        photos = load(photos.options.replace(size=size))
    spec = spec_of(facts, size)

    def side(name: Side) -> Images:
        rows = (row for row, mine in zip(photos.rows, assignment, strict=True) if mine == name)
        # Ordered by content, so that moving or renaming files changes no result.
        ordered = tuple(sorted(rows, key=lambda row: (row.label, row.id)))
        return Images(spec, photos.classes, ordered, photos.good)

    sides = Sides(side("train"), side("val"), side("test"), photos, tuple(assignment), tuple(notes))
    sides.refuse_leak(sides.train.sources, "the training set")
    return sides


def _stated(row: Row) -> Side | None:
    return row.photo.side if row.photo else None


def _named_parts(row: Row) -> set[str]:
    if not (photo := row.photo):
        return set()
    return {photo.group or "", *(photo.derivation.parts if photo.derivation else ())} - {""}


def _place_real(photos: Photos, split: Split, seed: int, notes: list[str]) -> list[Side | None]:
    real = [(i, row) for i, row in enumerate(photos.rows) if row.origin == "real"]
    first: dict[str, Row] = {}
    claims: dict[str, set[Side]] = defaultdict(set)
    for index, row in real:
        if not split.anew and (stated := _stated(row)):
            other = first.setdefault(photos.certain_groups[index], row)
            if _stated(other) != stated and other.photo and row.photo:
                raise InputError(
                    f"{other.photo.path} is in {other.photo.side} and {row.photo.path} in "
                    f"{stated}, but both show the part '{row.group}'. Keep a part on one side, "
                    "or set split.anew=true."
                )
            claims[row.group].add(stated)
    precedence: tuple[Side, ...] = ("train", "val", "test")
    fixed = {group: min(claimed, key=precedence.index) for group, claimed in claims.items()}
    labels, groups = [row.label for _, row in real], [row.group for _, row in real]
    sides = assign_sides(labels, groups, split, derive_seed(seed, "split"), fixed)

    if fixed and split.test and "test" not in sides.values():
        notes.append("The data's own split has no test side. To make one, set split.anew=true.")

    assignment: list[Side | None] = [None] * len(photos)
    for index, row in real:
        if split.anew or _stated(row) in (None, sides[row.group]):
            assignment[index] = sides[row.group]
    if left_out := [row.photo.path for i, row in real if row.photo and not assignment[i]]:
        notes.append(
            f"{len(left_out)} held-out photos, such as {left_out[0]}, look like a part on another "
            "side and were left out. If they are other parts, set data.find_parts=false."
        )
    return assignment


def _place_synthetic(
    photos: Photos, assignment: list[Side | None], notes: list[str]
) -> list[Side | None]:
    """Synthetic images only ever train, and only if no held-out photo went into them."""
    held = [
        row for row, side in zip(photos.rows, assignment, strict=True) if side in ("val", "test")
    ]
    held_ids = {identity for row in held for identity in (row.id, *row.sources)}
    held_parts = {name.casefold() for row in held for name in (row.group, *_named_parts(row))}
    left_out = 0
    for index, row in enumerate(photos.rows):
        if row.origin != "real":
            # With its manifest lost, only the user can vouch for an image.
            is_known = bool(row.sources) or not held or _stated(row) == "train"
            parts = map(str.casefold, _named_parts(row))
            is_safe = held_ids.isdisjoint(row.sources) and held_parts.isdisjoint(parts)
            assignment[index] = "train" if is_known and is_safe else None
            left_out += assignment[index] is None
    if left_out:
        notes.append(
            f"{left_out} synthetic images were left out, because they descend from held-out "
            "parts or have lost their manifest."
        )
    return assignment


def default_size(facts: Sequence[Facts]) -> tuple[int, int]:
    """128 px, or a strip of that area; larger if masked defects would keep less than a pixel."""
    aspect = statistics.median(item.size[1] / item.size[0] for item in facts)
    stretch = 1 if 0.5 < aspect < 2 else math.sqrt(min(16, max(1 / 16, aspect)))
    shares = defaultdict(list)
    for item in facts:
        if item.defect_share:
            shares[item.label].append(item.defect_share)
    # Each class's lowest tenth is passed over, or one stray click in a mask would decide.
    smallest = min((sorted(mine)[len(mine) // 10] for mine in shares.values()), default=1)
    area = math.prod(DEFAULT_SIZE)
    scale = next((s for s in DEFAULT_SCALES if smallest * area * s * s >= 1), DEFAULT_SCALES[-1])
    side = DEFAULT_SIZE[0] * scale
    return 16 * round(side / stretch / 16), 16 * round(side * stretch / 16)


def _check_defects(photos: Photos, trained: list[int], size: tuple[int, int]) -> list[str]:
    kept = {
        index: share * math.prod(size)
        for index in trained
        if (share := photos.facts[index].defect_share)
    }
    faint = [index for index, pixels in kept.items() if pixels < 1]
    if not faint:
        return []
    worst = photos.rows[min(faint, key=kept.__getitem__)]
    message = (
        f"at {size[1]} × {size[0]} pixels, {len(faint)} training defects shrink to less than a "
        f"pixel, such as that of {worst.photo.path if worst.photo else worst.id}. Cut around them "
        "with data.crop=128, or raise data.size."
    )
    for label in {photos.rows[index].label for index in faint}:
        mine = [pixels for index, pixels in kept.items() if photos.rows[index].label == label]
        if statistics.median(mine) < (VANISHED if photos.options.size else 1):
            raise InputError(message)
    return [message[0].upper() + message[1:]]
