"""Which flipped and turned views of the training images to look at."""

from dataclasses import dataclass

from torch import Tensor

from defaug import Images

TURNS = {"none": 1, "flips": 4, "turns": 8}
"""How many of a square's eight symmetries each setting allows."""
ENOUGH_FOR_A_CLASS = 200


@dataclass(frozen=True)
class View:
    row: int
    turn: int = 0
    is_extra: bool = False
    """Whether the row already has its plain view."""


def plan_views(images: Images, budget: int, turns: int, most_views: int) -> list[View]:
    """Every image once, as far as the budget goes. Small classes then get further views."""
    members = [
        (images.labels == label).nonzero()[:, 0].tolist() for label in images.labels.unique()
    ]
    wanted = [max(len(rows), min(most_views * len(rows), ENOUGH_FOR_A_CLASS)) for rows in members]
    views = []
    for place, label in enumerate(sorted(range(len(members)), key=wanted.__getitem__)):
        count = min(wanted[label], max(1, budget // (len(members) - place)))
        budget -= count
        rows = members[label]  # real photos come first
        made = [row for row in rows if images.rows[row].origin == "generated"]
        if count < len(rows) and (spared := made[: count // 8]):
            # Or a generator's traces would be seen in the small classes alone, and mark them.
            rows = [*spared, *(row for row in rows if row not in spared)]
        for number in range(count):
            lap, row = number // len(rows), rows[number % len(rows)]
            # Photos start at different turns, so that a few laps cover them all.
            start = int(images.rows[row].id[:4], 16)
            turn = 1 + (start + lap) % (turns - 1) if lap and turns > 1 else 0
            views.append(View(row, turn, is_extra=lap > 0))
    return views


def turned(images: Tensor, turn: int) -> Tensor:
    images = images.flip([axis for bit, axis in ((1, -1), (2, -2)) if turn & bit])
    return images.transpose(-2, -1) if turn & 4 else images
