"""A CSV with the columns image and label, and optionally mask, group and split."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from defaug.documents import from_cell, read_text
from defaug.errors import InputError, listing, suggest
from defaug.formats.files import Listing
from defaug.formats.options import Reading
from defaug.formats.photo import SIDE_NAMES, Photo

COLUMNS = ("image", "label", "mask", "group", "split")
NEEDED = ("image", "label")
_PART_COLUMN = re.compile(r"(part|serial|sn|piece|group)[ _-]?(id|no|nr|number|name)?s?\.?")
_TITLE_LINES = 50
_NO_VALUE = {"", "n/a", "nan", "null", "#n/a", "#div/0!", "#ref!", "#value!", "#name?", "#num!"}
_SHORT_FOR_NO_VALUE = _NO_VALUE | {"na", "none", "-"}


def has_table_header(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _find_header(file.read(1 << 16).splitlines()) is not None


def _find_header(lines: list[str], needed: tuple[str, ...] = NEEDED) -> tuple[int, str] | None:
    """The header's line number from 0, and the separator that makes it one."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = {cell.strip().strip("\"'").lower() for cell in line.split(separator)}
            if cells.issuperset(needed):
                return number, separator
    return None


def table_rows(
    path: Path, needed: tuple[str, ...] = NEEDED
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number, by lower-case column name."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    if (found := _find_header(lines, needed)) is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{path}: needs the columns {' and '.join(needed)}, but begins {first[:80]!r}."
        )
    start, separator = found
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != "\t")
    try:
        header = [cell.strip().lower() for cell in next(reader)]
        if needed == NEEDED:
            _check_header(path, header)
        for cells in reader:
            cells, line = [from_cell(cell) for cell in cells], start + reader.line_num
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {line}: has more cells than the header.")
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield line, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from None


def _check_header(path: Path, header: list[str]) -> None:
    for name in COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"{path}: has the column '{name}' twice.")
        # Passing over a misspelt `group` column would let parts cross the split.
        near = get_close_matches(name, header, 1, 0.8)
        if name == "group":
            near += filter(_PART_COLUMN.fullmatch, header)
        if near and name not in header:
            raise InputError(
                f"{path}: has a column '{near[0]}'. Rename it to '{name}' if it is that, and to "
                "something else if it is not."
            )


def is_defaugs_own(path: Path) -> bool:
    """Whether a CSV holds a model's answers, which are never taken for a folder's labels."""
    return False


def read_table(path: Path, options: Reading | None = None) -> Listing:
    photos, faults = [], []
    for line, row in table_rows(path):
        where = f"{path}, line {line}"
        image, label = row.get("image", ""), row.get("label", "")
        mask, group, side = (
            "" if (cell := row.get(name, "")).lower() in _SHORT_FOR_NO_VALUE else cell
            for name in ("mask", "group", "split")
        )
        if not image or label.lower() in _NO_VALUE:
            faults.append(f"{where}: has no {'label' if image else 'image'}.")
        elif side and side.lower() not in (*SIDE_NAMES, "unused"):
            faults.append(f"{where}: unknown split '{side}'. {suggest(side, SIDE_NAMES)}")
        elif side.lower() != "unused":
            photos.append(
                Photo(
                    beside(path, image),
                    label,
                    beside(path, mask) if mask else None,
                    group=" ".join(unicodedata.normalize("NFKC", group).casefold().split()) or None,
                    side=SIDE_NAMES.get(side.lower()),
                )
            )
    if faults:
        raise InputError(faults[0] + listing(faults[1:], 20))
    return Listing("csv", path.parent, photos)


def beside(table: Path, cell: str) -> Path:
    return Path(os.path.normpath(table.parent / cell.replace("\\", "/")))
