"""Share out the physical parts, before anything is fitted.

A part's side follows from its own name and the seed, whatever other parts there are. So the shares
hold only on average, and in return a growing set keeps its test.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from defaug.data.options import Split
from defaug.formats.photo import Side
from defaug.hashing import derive_seed

Members = Iterable[tuple[int, str]]
"""Pairs of a class and a part that shows it."""
FEWEST_FOR_VALIDATION = 4


def assign_sides(
    members: Members,
    split: Split,
    seed: int,
    fixed: Mapping[str, Side] | None = None,
    round_: int = 0,
) -> dict[str, Side]:
    """Another `round_` draws other validation parts, and leaves the test as it is."""
    classes, fixed = _classes(members), fixed or {}
    lots = {part: _lot(seed, part) for parts in classes for part in parts}
    sides: dict[str, Side] = {part: fixed.get(part, "train") for part in lots}
    if split.shots:
        sides = {part: fixed.get(part, "test") for part in lots}
    classes_of = defaultdict(list)
    for parts in classes:
        for part in parts:
            classes_of[part].append(parts)

    def count(parts: set[str], side: Side) -> int:
        return sum(sides[part] == side for part in parts)

    def free(parts: set[str], *among: Side) -> list[str]:
        return [
            p for p in sorted(parts, key=lots.__getitem__) if p not in fixed and sides[p] in among
        ]

    def hold_out(side: Side, share: float, fewest: int) -> None:
        for part in free(set(lots), "train"):
            if lots[part] < share:
                sides[part] = side
        for parts in classes:
            if not count(parts, "train") and (spare := free(parts, side)):
                sides[spare[-1]] = "train"
        for parts in classes if share else ():
            if len(parts) >= fewest and not count(parts, side):
                spared = (
                    part
                    for part in free(parts, "train")
                    if all(count(mine, "train") > 1 for mine in classes_of[part])
                )
                if part := next(spared, ""):
                    sides[part] = side

    if split.shots:
        for parts in classes:
            for part in free(parts, "test")[: max(0, split.shots - count(parts, "train"))]:
                sides[part] = "train"
        for parts in classes if split.val else ():
            rest = sorted(free(parts, "test"), key=lambda part: _lot(seed, part, round_))
            wanted = max(1, round(len(rest) * (split.val or 0))) - count(parts, "val")
            sides |= dict.fromkeys(rest[: max(0, min(wanted, len(rest) - 1))], "val")
        return sides
    hold_out("test", split.test, 2)
    lots = {part: _lot(seed, part, round_) for part in lots}
    hold_out("val", (split.val or 0) / (1 - split.test), FEWEST_FOR_VALIDATION if split.test else 2)
    return sides


def assign_folds(members: Members, count: int, seed: int) -> list[set[str]]:
    """The parts that each fold tests. A class's only part is in none, since it must train."""
    classes = _classes(members)
    folds: dict[str, int | None] = {min(parts): None for parts in classes if len(parts) == 1}
    sizes: Counter[int | None] = Counter()
    for parts in classes:
        mine = Counter(folds[part] for part in parts if part in folds)
        for part in sorted(parts - folds.keys(), key=lambda part: _lot(seed, part)):
            folds[part] = fold = min(range(count), key=lambda fold: (mine[fold], sizes[fold]))
            mine[fold] += 1
            sizes[fold] += 1
        if len(mine) == 1:
            folds[min(parts)] = None
    tested = ({part for part, mine in folds.items() if mine == fold} for fold in range(count))
    return list(filter(None, tested))


def _classes(members: Members) -> list[set[str]]:
    """Each class's parts. A part may span classes, so the rare ones choose first."""
    parts = defaultdict(set)
    for label, part in members:
        parts[label].add(part)
    return sorted((parts[label] for label in sorted(parts)), key=len)


def _lot(*key: object) -> float:
    return derive_seed(*key) / 16**15
