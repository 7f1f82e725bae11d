"""A CSV with the columns image and label, and optionally mask, group and split."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from math import nan
from pathlib import Path

from defaug.documents import from_cell, read_text
from defaug.errors import InputError, listing, suggest
from defaug.formats.columns import part_columns, part_key, plain_name
from defaug.formats.files import Listing
from defaug.formats.options import Reading
from defaug.formats.photo import GUESSED, SIDE_NAMES, Photo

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
_PHOTO_FOLDER = re.compile(r"(image|img|photo)s?", re.I)
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+[1-9]\d", re.I)
_TITLE_LINES = 50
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
        return bool(_score_places(*_parse(path, lines, NEEDED)))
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
    base = _base_folder(path, cells)
    return [_under(base, cell) for cell in cells]


def read_table(path: Path, options: Reading | None = None) -> Listing:
    options = options or Reading()
    header, rows = _read(path, NEEDED)
    scores = _score_places(header, rows)
    # A class may be called `mask` or `split`, so its score column must lose its name.
    names = ["" if at in scores else name or f"column {at + 1}" for at, name in enumerate(header)]
    places = _places(names)
    _check_header(path, names, options)
    rows, notes = _labelled_rows(path, rows, places, bool(scores))
    columns = {name: [cells[at] for _, cells in rows] for at, name in enumerate(names) if name}
    images, labels, masks, sides = (
        [cells[places[name]] if name in places else "" for _, cells in rows]
        for name in ("image", "label", "mask", "split")
    )
    base = _base_folder(path, images)
    masks = list(map(_value, masks))
    mask_base = _mask_folder(path, base, images, masks) if options.masks else base
    photos = [
        Photo(
            _under(base, image),
            label,
            _under(mask_base, mask) if mask else None,
            side=SIDE_NAMES.get(side.lower()),
        )
        for image, label, mask, side in zip(images, labels, masks, sides, strict=True)
    ]
    if scores:
        notes.append(_uncorrected_note(path, header, rows, scores))
    photos, part_notes = _with_parts(path, photos, columns, options)
    root = base if base in Path(os.path.normpath(path.absolute())).parents[1:] else path.parent
    return Listing("csv", root, photos, notes=[*notes, *part_notes, *_conflicts(path, photos)])


def _first_lines(path: Path) -> list[str]:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return []
    try:
        with path.open("rb") as file:
            start, is_whole = file.read(1 << 18), not file.read(1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    lines = start.decode(json.detect_encoding(start), "replace").splitlines(keepends=True)
    return lines if is_whole else lines[:-1]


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


def _conflicts(path: Path, photos: list[Photo]) -> list[str]:
    first: dict[Path, str] = {}
    return [
        f"{path.name} lists {photo.path.name} as both '{first[photo.path]}' and '{photo.label}'."
        for photo in photos
        if first.setdefault(photo.path, photo.label) != photo.label
    ][:20]


def _with_parts(
    path: Path, photos: list[Photo], columns: dict[str, list[str]], options: Reading
) -> tuple[list[Photo], list[str]]:
    if options.group_column is False:
        return photos, []
    spellings = {plain_name(name): name for name in columns}
    named = spellings.get(plain_name(options.group_column or "group"))
    if options.group_column and not named:
        hint = suggest(options.group_column, columns)
        raise InputError(
            f"{path}: has no column '{options.group_column}' (data.group_column). {hint}"
        )
    if named and any(map(_value, columns[named])):
        _refuse_rounded(path, named, columns[named])
        note = f"The column '{named}' names the parts."
        return _with_groups(photos, columns[named]), [note] if named.lower() != "group" else []
    if options.group_column:
        raise InputError(f"{path}: the column '{named}' (data.group_column) is empty.")
    known = {*COLUMNS, *(_MANIFEST_COLUMNS if spellings.keys() >= _MANIFEST_COLUMNS else ())}
    boxes = _box_columns(list(columns))
    keys = {
        name: [part_key(_value(cell)) for cell in cells]
        for name, cells in columns.items()
        if name.lower() not in known and name not in boxes
    }
    taken = part_columns(path, keys, photos)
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
    names = (first_spelling.setdefault(part_key(c), plain_name(c)) for c in map(_value, cells))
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


def _score_places(header: list[str], rows: _Rows) -> list[int]:
    """The columns of a table that `predict` wrote: one for each class, which sum to 1."""
    label_at = _places(header)["label"]
    labels = {cells[label_at].lower() for _, cells in rows}
    if labels and all(label.startswith("error:") for label in labels):
        return list(range(label_at + 1, len(header)))
    if labels.isdisjoint(name.lower() for name in header):
        return []
    places = [
        at
        for at in range(len(header))
        if at != label_at
        and _mostly(0 <= _number(cells[at]) <= 1 for _, cells in rows if cells[at])
    ]
    while len(places) > 1:
        scored = [scores for _, cells in rows if any(scores := [cells[at] for at in places])]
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


def _uncorrected_note(path: Path, header: list[str], rows: _Rows, scores: list[int]) -> str:
    label_at = _places(header)["label"]
    same = sum(
        cells[label_at] == header[max(scores, key=lambda at: _number(cells[at]))]
        for _, cells in rows
        if cells[scores[0]]
    )
    return (
        f"{path.name} holds a model's predictions, and {same} of its {len(rows)} labels are still "
        "the model's own top answer. Check them before you trust a score."
    )


def _under(base: Path, cell: str) -> Path:
    return Path(os.path.normpath(base / cell.replace("\\", "/")))


def _base_folder(table: Path, cells: Sequence[str], but: Path | None = None) -> Path:
    """The one folder in which the most of the listed relative paths exist."""
    relative = [cell for cell in cells if cell and not _under(Path(), cell).is_absolute()]
    sample = relative[:: len(relative) // 100 + 1]

    def found_in(folder: Path) -> int:
        return sum(_exists(folder, cell) for cell in sample)

    if not sample or (table.parent != but and found_in(table.parent) == len(sample)):
        return table.parent
    found = {folder: found_in(folder) for folder in _folders_near(table) if folder != but}
    if not (most := max(found.values(), default=0)):
        raise InputError(
            f"{table}: lists files such as {sample[0]}, which are not in its folder, nor in one "
            "above or just below it. Write the paths relative to the CSV, or in full."
        )
    best = [folder for folder, count in found.items() if count == most]
    if table.parent in best:
        return table.parent
    best = [folder for folder in best if _PHOTO_FOLDER.fullmatch(folder.name)] or best
    if len({folder.resolve() for folder in best}) > 1:
        raise InputError(
            f"{table}: lists files such as {sample[0]}, which are in both {best[0]} and "
            f"{best[1]}. Write the paths relative to the CSV, or in full."
        )
    return best[0]


def _mask_folder(table: Path, base: Path, images: list[str], masks: list[str]) -> Path:
    """The photos' folder, unless the masks are not there, or are named just as their photos."""
    listed = list(filter(None, masks))
    if not set(images).isdisjoint(listed):
        return _base_folder(table, listed, but=base)
    if not any(_exists(base, mask) for mask in listed):
        return _base_folder(table, listed)
    return base


def _exists(folder: Path, cell: str) -> bool:
    with suppress(OSError):
        return _under(folder, cell).is_file()
    return False


def _folders_near(table: Path) -> Iterator[Path]:
    yield table.parent
    above = Path(os.path.normpath(table.absolute())).parents[1:]
    yield from above
    yield from (folder / "images" for folder in above[:1])
    for pattern in ("[!.]*/", "[!.]*/[!.]*/"):
        yield from sorted(table.parent.glob(pattern))
