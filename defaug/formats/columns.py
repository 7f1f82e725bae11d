"""Which of a table's columns name parts. Unless the user says, their values alone decide."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from math import comb
from pathlib import Path
from typing import Literal

from PIL import Image

from defaug.errors import InputError, suggest
from defaug.formats.options import Reading
from defaug.formats.photo import GUESSED, Photo

_WHOLE_NUMBER = re.compile(r"0*(\d{1,40}?)([.,]0{1,2})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(( \d{3})+|([,.']\d{3}){2,})")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MEASURE = re.compile(
    r"[-+]?(\d{1,3}([ ,.']\d{3})+|\d*)[.,]\d+(e-\d+|e\+0\d)? ?\D{0,4}"
    r"|-\d+|\d+e-\d+|\d+ ?(%|\D?m|px|°\D?)"
)
_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+[1-9]\d", re.I)
_MANY_VALUES = 8


def with_parts(
    path: Path,
    photos: list[Photo],
    columns: dict[str, list[str]],
    extra: list[str],
    options: Reading,
) -> tuple[list[Photo], list[str]]:
    """The photos with their parts, and notes. Only `extra` columns are guessed at."""
    if options.group_column is False:
        return photos, []
    spellings = {_plain_name(name): name for name in columns}
    named = spellings.get(_plain_name(options.group_column or "group"))
    if options.group_column and not named:
        hint = suggest(options.group_column, columns)
        raise InputError(
            f"{path}: has no column '{options.group_column}' (data.group_column). {hint}"
        )
    if named and any(columns[named]):
        _refuse_rounded(path, named, columns[named])
        note = f"The column '{named}' names the parts."
        return _with_groups(photos, columns[named]), [note] if named.lower() != "group" else []
    if options.group_column:
        raise InputError(f"{path}: the column '{named}' (data.group_column) is empty.")
    keys = {name: list(map(_part_key, columns[name])) for name in extra}
    taken = _part_columns(path, keys, photos)
    for name in taken:
        _refuse_rounded(path, name, columns[name])
    hinted = [
        replace(photo, hints=tuple(f"{name}:{keys[name][at]}" for name in taken if keys[name][at]))
        for at, photo in enumerate(photos)
    ]
    return hinted, [
        f"Rows that share a value in the column '{name}' were taken for one part. Set "
        f"data.group_column={name} to confirm that, or data.group_column=false if it is wrong."
        for name in taken
    ]


def _with_groups(photos: list[Photo], cells: list[str]) -> list[Photo]:
    first_spelling: dict[str, str] = {}
    names = (first_spelling.setdefault(_part_key(c), _plain_name(c)) for c in cells)
    return [
        replace(photo, hints=(name,))
        if name.startswith(GUESSED)
        else replace(photo, group=name or None)
        for photo, name in zip(photos, names, strict=True)
    ]


def _refuse_rounded(path: Path, name: str, cells: list[str]) -> None:
    if rounded := next(filter(_ROUNDED_NUMBER.fullmatch, cells), None):
        raise InputError(
            f"{path}: the column '{name}' holds '{rounded}', a number that a spreadsheet rounded, "
            "so parts cannot be told apart. Format it as text, or set data.group_column=false."
        )


def _part_key(cell: str) -> str:
    """One spelling for a name, which a spreadsheet may have turned from `007` into `7` or `7.0`."""
    if _THOUSANDS.fullmatch(name := _plain_name(cell)):
        name = re.sub(r"\D", "", name)
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name


def _plain_name(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def _part_columns(table: Path, columns: dict[str, list[str]], photos: Sequence[Photo]) -> list[str]:
    """The columns that clearly name parts. Each holds a `_part_key`, or "", for each photo."""
    judged = {name: _Column(keys, photos) for name, keys in columns.items()}
    verdicts = {name: column.verdict() for name, column in judged.items()}
    clear = [name for name in judged if verdicts[name] == "parts"]
    if _cross([judged[name] for name in clear]):
        doubtful, clear = clear, [name for name in clear if judged[name].is_beyond_doubt()]
        if not clear or _cross([judged[name] for name in clear]):
            raise _undecided(table, {name: judged[name] for name in doubtful})
    if not clear and (unclear := [name for name in judged if verdicts[name] == "unclear"]):
        raise _undecided(table, {name: judged[name] for name in unclear})
    return clear


class _Column:
    """The photos that share each value. A photo that is listed twice counts once."""

    def __init__(self, keys: Sequence[str], photos: Sequence[Photo]) -> None:
        self.photos = list({photo.path: photo for photo in photos}.values())
        self.keys = {photo.path: key for photo, key in zip(photos, keys, strict=True) if key}
        self.groups: dict[str, list[Photo]] = defaultdict(list)
        for photo in self.photos:
            if photo.path in self.keys:
                self.groups[self.keys[photo.path]].append(photo)
        self.sizes = [len(group) for group in self.groups.values()]
        self.repeats = len(self.keys) - len(self.groups)

    def verdict(self) -> Literal["parts", "unclear", "other"]:
        count = len(self.groups)
        if not self.repeats or count < 2 or self._restates_labels() or self._measures():
            return "other"
        if all(map(_DATE.fullmatch, self.groups)):
            return "unclear"
        typical, follows = len(self.keys) / count, self._follows_labels()
        is_adjacent, is_even = self._is_adjacent(), min(self.sizes) == max(self.sizes)
        by_chance = count >= _MANY_VALUES and self._repeats_by_chance()
        zeros = len(self.groups.get("0", ()))
        if by_chance and zeros > 4 * typical and self.repeats - zeros < count / 4:
            return "other"  # such as a defect's area, which is zero on good parts
        if by_chance and not (is_adjacent or is_even):
            if not follows:  # serial numbers count up, and measurements leave gaps
                numbers = list(map(int, self.groups))
                return "unclear" if count > 0.9 * (max(numbers) - min(numbers)) else "other"
            if self.repeats < _MANY_VALUES:
                return "unclear"
        if self._fills_a_class():
            return "unclear"
        if follows and (is_adjacent or is_even or count >= _MANY_VALUES):
            return "parts"
        # A camera or a view also cuts across the labels, but has few values for its many photos.
        least = max(_MANY_VALUES, typical) if is_adjacent and typical >= 2 else 4 * typical
        return "parts" if count >= least else "unclear"

    def is_beyond_doubt(self) -> bool:
        return self._follows_labels() and (self._is_adjacent() or len(self.groups) >= _MANY_VALUES)

    def _follows_labels(self) -> bool:
        """Whether photos that share a value share their label far more often than by chance."""
        chance = _same_label_pairs(self.photos) / comb(len(self.photos), 2)
        pairs = sum(comb(size, 2) for size in self.sizes)
        return sum(map(_same_label_pairs, self.groups.values())) / pairs > (1 + chance) / 2

    def _restates_labels(self) -> bool:
        filled = [photo for group in self.groups.values() for photo in group]
        labels = {photo.label for photo in filled}
        return len({(p.label, self.keys[p.path]) for p in filled}) == len(labels) and (
            2 * len(filled) > sum(photo.label in labels for photo in self.photos)
        )

    def _measures(self) -> bool:
        if all(map(_THOUSANDS_OR_FRACTION.fullmatch, self.groups)) and self._is_adjacent():
            numbers = [int(re.sub(r"\D", "", key)) for key in self.groups]
            return max(numbers) - min(numbers) > 2 * len(numbers)  # serial numbers count up
        if 4 * sum(bool(_MEASURE.fullmatch(key)) for key in self.groups) > len(self.groups):
            return True
        samples = list(self.groups.items())[:_MANY_VALUES]
        return all(key.isdecimal() and key in _dimensions(group[0].path) for key, group in samples)

    def _is_adjacent(self) -> bool:
        """Whether equal values lie together, in the table or among the file names."""
        listed = [photo.path for photo in self.photos]
        orders = (map(self.keys.get, paths) for paths in (listed, sorted(listed, key=str)))
        neighbours = (sum(a == b for a, b in pairwise(keys) if a) for keys in orders)
        return max(neighbours) >= 0.8 * self.repeats

    def _repeats_by_chance(self) -> bool:
        """Whether these are whole numbers so crowded that measuring would repeat as many."""
        if not all(map(_WHOLE_NUMBER.fullmatch, self.groups)):
            return False
        numbers = sorted(int(key) for key in self.keys.values() if key != "0")
        spread = 2 * (numbers[3 * len(numbers) // 4] - numbers[len(numbers) // 4]) + 1
        pairs = sum(comb(size, 2) for size in Counter(numbers).values())
        expected = comb(len(numbers), 2) / spread
        return pairs <= 3 * expected + (2 if expected > 0.05 else 0)

    def _fills_a_class(self) -> bool:
        """Whether one value, such as `unknown` or a defect's subtype, outweighs the others."""
        totals = Counter(photo.label for photo in self.photos)
        largest = max(self.groups.values(), key=len)
        others = (len(self.keys) - len(largest)) / (len(self.groups) - 1)
        label, count = Counter(photo.label for photo in largest).most_common(1)[0]
        return len(largest) > 1.5 * others + 2 and (
            count == totals[label] or 2 * len(largest) > len(self.photos)
        )


def _same_label_pairs(photos: Iterable[Photo]) -> int:
    return sum(comb(count, 2) for count in Counter(photo.label for photo in photos).values())


def _dimensions(path: Path) -> set[str]:
    """The numbers that a table may repeat from a photo's file."""
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
        return set(map(str, (*image.size, image.width * image.height, path.stat().st_size)))
    return set()


def _cross(columns: Sequence[_Column]) -> bool:
    """Whether two columns cut across each other, as parts and views do and parts and lots don't."""
    for place, first in enumerate(columns):
        for second in columns[:place]:
            shared = first.keys.keys() & second.keys.keys()
            pairs = {(first.keys[path], second.keys[path]) for path in shared}
            if len(pairs) > 1.5 * max(len(first.groups), len(second.groups)):
                return True
    return False


def _undecided(table: Path, columns: dict[str, _Column]) -> InputError:
    described = " or ".join(
        f"'{name}' ({len(column.groups)} values, such as '{next(iter(column.groups))}')"
        for name, column in columns.items()
    )
    choices = " or ".join(f"data.group_column={name}" for name in columns)
    return InputError(
        f"{table}: the column {described} may name parts, whose photos must stay on one side of "
        f"the split. Set {choices} if it does, and data.group_column=false if no column does."
    )
