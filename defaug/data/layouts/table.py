"""A CSV with the columns image and label, and optionally mask, group and split."""

import csv
import io
import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from defaug.data.layouts.files import Listing
from defaug.data.photo import SIDE_NAMES, Photo
from defaug.documents import from_cell, read_text
from defaug.errors import InputError, listing, suggest

COLUMNS = ("image", "label", "mask", "group", "split")
_TITLE_LINES = 50
_NO_VALUE = {"", "n/a", "#n/a", "nan", "null"}
_SHORT_FOR_NO_VALUE = _NO_VALUE | {"na", "none", "-"}


def has_table_header(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _find_header(file.read(1 << 16).splitlines()) is not None


def _find_header(lines: list[str]) -> tuple[int, str] | None:
    """The header's line number from 0, and the separator that makes it one."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = {cell.strip().strip("\"'").lower() for cell in line.split(separator)}
            if {"image", "label"} <= cells:
                return number, separator
    return None


def table_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number, by lower-case column name."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    if (found := _find_header(lines)) is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(f"{path}: needs the columns image and label, but begins {first[:80]!r}.")
    start, separator = found
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != "\t")
    try:
        header = [cell.strip().lower() for cell in next(reader)]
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
        if name not in header and (near := get_close_matches(name, header, 1, 0.75)):
            raise InputError(f"{path}: has a column '{near[0]}'. Rename it: is it '{name}'?")


def read_table(path: Path) -> Listing:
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
                    _beside(path, image),
                    label,
                    _beside(path, mask) if mask else None,
                    group=re.sub(r"\s+", " ", group).casefold() or None,
                    side=SIDE_NAMES.get(side.lower()),
                )
            )
    if faults:
        raise InputError(faults[0] + listing(faults[1:], 20))
    return Listing("csv", path.parent, photos)


def _beside(table: Path, cell: str) -> Path:
    return Path(os.path.normpath(table.parent / cell.replace("\\", "/")))
