"""Choose the real photos that stand in for generated images, to give a figure its scale."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from defaug import Evidence, Images

ENOUGH = 5


@dataclass(frozen=True)
class Reference:
    """`photos` and `matched` have equal counts in each class, and both meet `against`."""

    source: str
    photos: Images
    matched: Images
    against: Images


def choose_reference(evidence: Evidence, least: int) -> Reference:
    """The held-out photos, unless halving the real ones serves the generated classes better."""
    real, generated = evidence.real, evidence.generated
    wanted = _sizes(generated)

    def served(option: tuple[str, Images, Images]) -> int:
        against, photos = _sizes(option[1]), _sizes(option[2])
        return sum(min(against[label], photos[label], max(ENOUGH, least)) for label in wanted)

    source, against, photos = max(
        ("held-out photos", real, evidence.held_out),
        ("training photos halved by part", *_halve(real)),
        key=served,
    )
    sizes = wanted & _sizes(photos)
    return Reference(source, _trim(photos, sizes), _trim(generated, sizes), against)


def draw(images: Images, count: int) -> Images:
    """At most `count` rows: at random, but the same on every call."""
    return images.take(random.Random(0).sample(range(len(images)), min(count, len(images))))


def _sizes(images: Images) -> Counter[int]:
    return Counter(row.label for row in images.rows)


def _trim(images: Images, sizes: Counter[int]) -> Images:
    kept = (draw(images.of_class(label), size) for label, size in sorted(sizes.items()))
    return images.with_rows(row for part in kept for row in part.rows)


def _halve(images: Images) -> tuple[Images, Images]:
    """Two sets with no part in common, and as even in each class as whole parts allow."""
    parts: dict[str, Counter[int]] = defaultdict(Counter)
    for row in draw(images, len(images)).rows:
        parts[row.group][row.label] += 1
    sizes = _sizes(images)
    lead: Counter[int] = Counter()
    second = set()
    for group, counts in sorted(parts.items(), key=lambda part: -part[1].total()):
        # Shares, not counts, so that a large class does not decide for a rare one.
        if sum(lead[label] * count / sizes[label] ** 2 for label, count in counts.items()) > 0:
            second.add(group)
            lead.subtract(counts)
        else:
            lead.update(counts)
    return (
        images.where(lambda row: row.group not in second),
        images.where(lambda row: row.group in second),
    )
