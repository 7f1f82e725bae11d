"""A CSV with the columns image and label, and optionally mask, group and split."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from defaug.documents import from_cell, read_text
from defaug.errors import InputError, listing, suggest
from defaug.formats.columns import with_parts
from defaug.formats.files import Listing, start_of
from defaug.formats.options import Reading
from defaug.formats.photo import SIDE_NAMES, Photo
from defaug.formats.scores import score_places, top_answer
from defaug.formats.table_paths import base_folder, mask_folder, under

COLUMNS = ("image", "label", "mask", "group", "split")
NEEDED = ("image", "label")
_MANIFEST_COLUMNS = {"origin", "stage", "sources"}
_BOX_COLUMNS = (
    *("xmin ymin xmax ymax", "minx miny maxx maxy", "x0 y0 x1 y1", "x1 y1 x2 y2"),
    *("left top right bottom", "bbox", "bboxes", "boxes", "encodedpixels", "segmentation"),
    *(
        f"{place} {size}"
        for place in ("x y", "xmin ymin", "left top", "cx cy", "xcenter ycenter", "centerx centery")
        for size in ("w h", "width height")
    ),
)
_TITLE_LINES, _HEAD = 50, 1 << 18
_NO_VALUE = {"", "n/a", "nan", "null", "#n/a", "#div/0!", "#ref!", "#value!", "#name?", "#num!"}
_SHORT_FOR_NO_VALUE = _NO_VALUE | {"na", "none", "-", "?"}

_Rows = list[tuple[int, list[str]]]
"""Each row's line number, and a cell for each column."""


def has_table_header(path: Path) -> bool:
    return _find_header(_first_lines(path), NEEDED) is not None


def is_defaugs_own(path: Path) -> bool:
    """Whether a CSV holds a model's answers, which are never taken for a folder's labels."""
    lines = _first_lines(path)
    if _find_header(lines, ("image", "truth", "predicted")) and not _find_header(lines, NEEDED):
        return True
    with suppress(InputError):
        header, rows = _parse(path, lines, NEEDED)
        return bool(score_places(header, [cells for _, cells in rows], _places(header)["label"]))
    return False


def table_rows(
    path: Path, needed: tuple[str, ...] = NEEDED
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number, by lower-case column name."""
    header, rows = _read(path, needed)
    places = _places(header)
    return ((line, {name: cells[at] for name, at in places.items()}) for line, cells in rows)


def listed_images(path: Path) -> list[Path]:
    """The photos in a table's image column."""
    rows = list(table_rows(path, ("image",)))
    _refuse([f"{path}, line {line}: has no image." for line, row in rows if not row["image"]])
    cells = [row["image"] for _, row in rows]
    base = base_folder(path, cells)
    return [under(base, cell) for cell in cells]


def read_table(path: Path, options: Reading | None = None) -> Listing:
    options = options or Reading()
    header, rows = _read(path, NEEDED)
    scores = score_places(header, [cells for _, cells in rows], _places(header)["label"])
    # A class may be called `mask` or `split`, so its score column must lose its name.
    names = ["" if at in scores else name or f"column {at + 1}" for at, name in enumerate(header)]
    places = _places(names)
    _check_header(path, names, options)
    rows, notes = _labelled_rows(path, rows, places, bool(scores))
    images, labels, masks, sides = (
        [cells[places[name]] if name in places else "" for _, cells in rows]
        for name in ("image", "label", "mask", "split")
    )
    base = base_folder(path, images)
    masks = list(map(_value, masks))
    mask_base = mask_folder(path, base, images, masks) if options.masks else base
    photos = [
        Photo(
            under(base, image),
            label,
            under(mask_base, mask) if mask else None,
            side=SIDE_NAMES.get(side.lower()),
        )
        for image, label, mask, side in zip(images, labels, masks, sides, strict=True)
    ]
    if scores:
        same = sum(top_answer(header, cells, scores) == cells[places["label"]] for _, cells in rows)
        notes.append(
            f"{path.name} holds a model's predictions, and {same} of its {len(rows)} labels are "
            "still the model's own top answer. Check them before you trust a score."
        )
    columns = {name: [_value(row[at]) for _, row in rows] for at, name in enumerate(names) if name}
    known = {*COLUMNS, *(_MANIFEST_COLUMNS if places.keys() >= _MANIFEST_COLUMNS else ())}
    extra = [n for n in columns if n.lower() not in known and n not in _box_columns(names)]
    photos, part_notes = with_parts(path, photos, columns, extra, options)
    root = base if base in Path(os.path.normpath(path.absolute())).parents[1:] else path.parent
    return Listing("csv", root, photos, notes=[*notes, *part_notes])


def _first_lines(path: Path) -> list[str]:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return []
    start = start_of(path, _HEAD)
    lines = start.decode(json.detect_encoding(start), "replace").splitlines(keepends=True)
    return lines if len(start) < _HEAD else lines[:-1]


def _find_header(lines: list[str], needed: tuple[str, ...]) -> tuple[int, str] | None:
    """The header's line number from 0, and the separator that makes it one."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = {cell.strip().strip("\"'").lower() for cell in line.split(separator)}
            if cells.issuperset(needed):
                return number, separator
    return None


def _read(path: Path, needed: tuple[str, ...]) -> tuple[list[str], _Rows]:
    return _parse(path, io.StringIO(read_text(path), newline=None).readlines(), needed)


def _parse(path: Path, lines: list[str], needed: tuple[str, ...]) -> tuple[list[str], _Rows]:
    if (found := _find_header(lines, needed)) is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{path}: needs the columns {' and '.join(needed)}, but begins {first[:80]!r}."
        )
    start, separator = found
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != "\t")
    try:
        header, rows = [from_cell(cell).strip("'") for cell in next(reader)], []
        lower_case, width = [name.lower() for name in header], len(header)
        if missing := [name for name in needed if name not in lower_case]:
            raise csv.Error(f"has no column '{missing[0]}'")
        for cells in reader:
            cells, line = [from_cell(cell) for cell in cells], start + reader.line_num
            if any(cells[width:]):
                raise csv.Error("has more cells than the header")
            if any(cells) and [cell.lower() for cell in cells] != lower_case:
                rows.append((line, cells[:width] + [""] * (width - len(cells))))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from None
    return header, rows


def _places(header: list[str]) -> dict[str, int]:
    """The first place of each lower-case name."""
    return {name.lower(): at for at, name in reversed(list(enumerate(header)))}


def _check_header(path: Path, header: list[str], options: Reading) -> None:
    names = [name.lower() for name in header if name]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{path}: has the column '{twice[0]}' twice.")
    others = [name for name in names if name != str(options.group_column).lower()]
    for name in ("mask", "split"):
        if name not in names and (near := get_close_matches(name, others, 1, 0.8)):
            raise InputError(
                f"{path}: has a column '{near[0]}'. Rename it to '{name}' if it is that, and to "
                "something else if it is not."
            )
    if options.masks and (boxes := _box_columns(header)):
        raise InputError(
            f"{path}: marks defects in {', '.join(boxes)}, but defaug reads no boxes from a CSV. "
            "Convert it to COCO, YOLO or VOC, or set data.masks=false to use the labels alone."
        )


def _box_columns(header: list[str]) -> list[str]:
    bare = {re.sub(r"^b?box[\W_]*(?=[^e\W])|[\W_]", "", name.lower()): name for name in header}
    found = (kind.split() for kind in _BOX_COLUMNS if bare.keys() >= set(kind.split()))
    return list(dict.fromkeys(bare[name] for kind in found for name in kind))


def _labelled_rows(
    path: Path, rows: _Rows, places: dict[str, int], has_scores: bool
) -> tuple[_Rows, list[str]]:
    """The rows to use, and notes on the others."""
    kept, faults = [], []
    left_out: dict[str, list[int]] = {}
    for line, cells in rows:
        label = cells[places["label"]].lower()
        side = _value(cells[places["split"]]) if "split" in places else ""
        if not cells[places["image"]]:
            faults.append(f"{path}, line {line}: has no image.")
        elif side and side.lower() not in (*SIDE_NAMES, "unused"):
            hint = suggest(side, SIDE_NAMES)
            faults.append(f"{path}, line {line}: unknown split '{side}'. {hint}")
        elif label in _NO_VALUE:
            left_out.setdefault("without a label", []).append(line)
        elif has_scores and label.startswith("error:"):
            left_out.setdefault("that the model could not classify", []).append(line)
        elif side.lower() != "unused":
            kept.append((line, cells))
    _refuse(faults)
    if not kept:
        raise InputError(f"{path}: has no row with a label to use.")
    return kept, [
        f"Left out {len(lines)} {'rows' if len(lines) > 1 else 'row'} of {path.name} {reason}, "
        f"first on line {lines[0]}."
        for reason, lines in left_out.items()
    ]


def _refuse(faults: list[str]) -> None:
    if faults:
        raise InputError(faults[0] + listing(faults[1:], 20))


def _value(cell: str) -> str:
    return "" if cell.lower() in _SHORT_FOR_NO_VALUE else cell
