"""What file names say about parts. A name's pattern counts only where the pixels bear it out."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

Pair = tuple[int, int]

_COUNTER = re.compile(r"(\d{1,18})\D*$")
BURST_EVIDENCE = 20
FEWEST_VALUES = 8
AGREEING, OVER_CHANCE = 0.3, 4


def part_field(
    names: Sequence[str],
    labels: Sequence[str],
    nearest: Sequence[Pair],
    part_of: Callable[[int], int],
) -> list[str]:
    """Each name's part, as the `17` in `line_0930_17.png`, or "" if no field seems to be one.

    A field names the part if it has many values, and the photo most like a photo has the same
    value far more often than chance would have it. Of several such fields, the finest is taken.
    One that the pixels already explain is not, since numbering may restart in each class.
    """
    fields = [re.split(r"[\W_]+", PurePosixPath(name).stem) for name in names]
    forms = defaultdict(list)
    for index, mine in enumerate(fields):
        forms[len(mine)].append(index)
    parts = [""] * len(names)
    for length, members in forms.items():
        columns = [{i: fields[i][place] for i in members} for place in range(length)]
        telling = [column for column in columns if _tells_parts(column, labels, nearest)]
        finest = max(telling, key=lambda column: len(set(column.values())), default={})
        in_class = {index: (labels[index], value) for index, value in finest.items()}
        if len({(key, part_of(i)) for i, key in in_class.items()}) == len(set(in_class.values())):
            continue
        for index, value in finest.items():
            parts[index] = f"{value} in names of {length} fields"
    return parts


def _tells_parts(values: dict[int, str], labels: Sequence[str], nearest: Sequence[Pair]) -> bool:
    counts = Counter(values.values())
    classes = {labels[index] for index in values}
    if len(counts) < max(FEWEST_VALUES, 2 * len(classes)) or len(counts) == len(values):
        return False
    chance = sum(n * (n - 1) for n in counts.values()) / (len(values) * (len(values) - 1))
    agreed = [
        values[first] == values.get(second)
        for first, second in nearest
        if first in values and counts[values[first]] > 1
    ]
    enough = len(agreed) >= max(FEWEST_VALUES, len(nearest) / 4)
    return enough and statistics.fmean(agreed) >= max(AGREEING, OVER_CHANCE * chance)


def bursts(names: Sequence[str], joined: Callable[[int, int], bool]) -> Iterator[Pair]:
    """Photos taken in one burst, which may show one part from sides that look nothing alike.

    The parts found so far tell how far a file name's counter or clock moves between shots of one
    part. That is used only if it moves much further between parts, which plain numbering doesn't.
    """
    matches = ((_COUNTER.search(PurePosixPath(name).stem), i) for i, name in enumerate(names))
    timeline = sorted((int(match[1]), index) for match, index in matches if match)
    gaps = [(later - earlier, a, b) for (earlier, a), (later, b) in pairwise(timeline)]
    within = [gap for gap, a, b in gaps if joined(a, b)]
    between = [gap for gap, a, b in gaps if not joined(a, b)]
    if min(len(within), len(between)) >= BURST_EVIDENCE:
        reach = 2 * statistics.quantiles(within, n=20)[-1]
        if statistics.quantiles(between, n=4)[-1] > 5 * reach > 0:
            yield from ((a, b) for gap, a, b in gaps if gap <= reach)
