"""Share out the physical parts, before anything is fitted."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from defaug.data.options import Split
from defaug.formats.photo import Side


def assign_sides(
    labels: Sequence[int],
    groups: Sequence[str],
    split: Split,
    seed: int,
    fixed: Mapping[str, Side] | None = None,
) -> dict[str, Side]:
    """A side for each group. Training fills first, then the test, then validation."""
    members: dict[int, set[str]] = defaultdict(set)
    for label, group in zip(labels, groups, strict=True):
        members[label].add(group)
    order = sorted(set(groups))
    random.Random(seed).shuffle(order)
    rank = {group: place for place, group in enumerate(order)}
    # A part may span classes, so rare classes choose before common ones use up their parts.
    classes = [sorted(members[label], key=rank.__getitem__) for label in sorted(members)]
    classes.sort(key=len)
    sides = dict(fixed or {})

    def fill(parts: list[str], side: Side, wanted: int) -> None:
        missing = wanted - sum(sides.get(part) == side for part in parts)
        for part in [part for part in parts if part not in sides][: max(0, missing)]:
            sides[part] = side

    for parts in classes:
        fill(parts, "train", split.shots or 1)
    if split.shots:
        return {group: sides.get(group, "test") for group in order}
    for parts in classes:
        fill(parts, "test", _share(len(parts), split.test))
        fill(parts, "val", _share(len(parts), split.val) if len(parts) > 3 or not split.test else 0)
        fill(parts, "train", len(parts))
    return sides


def _share(count: int, fraction: float) -> int:
    return max(1, int(count * fraction + 0.5)) if fraction else 0
