"""Know a table that `predict` wrote, also after a person has corrected it in a spreadsheet."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from math import nan


def score_places(header: list[str], rows: list[list[str]], label_at: int) -> list[int]:
    """The columns of a table that `predict` wrote: one for each class, which sum to 1."""
    labels = {cells[label_at].lower() for cells in rows}
    if labels and all(label.startswith("error:") for label in labels):
        return list(range(label_at + 1, len(header)))
    if labels.isdisjoint(name.lower() for name in header):
        return []
    places = [
        at
        for at in range(len(header))
        if at != label_at and _mostly(0 <= _number(cells[at]) <= 1 for cells in rows if cells[at])
    ]
    while len(places) > 1:
        scored = [scores for cells in rows if any(scores := [cells[at] for at in places])]
        tolerance = 0.006 * len(places)  # a spreadsheet may keep only two decimals
        is_one_hot = all(cell in ("", "0", "1") for scores in scored for cell in scores)
        if not is_one_hot and _mostly(abs(sum(map(_number, s)) - 1) < tolerance for s in scored):
            return places
        places.pop()  # a person may have added a column
    return []


def _mostly(facts: Iterable[bool]) -> bool:
    counts = Counter(facts)
    return counts[True] > counts[False]


def _number(cell: str) -> float:
    with suppress(ValueError):
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if "%" in cell else 1)
    return nan


def top_answer(header: list[str], cells: list[str], scores: list[int]) -> str:
    return cells[scores[0]] and header[max(scores, key=lambda at: _number(cells[at]))]
