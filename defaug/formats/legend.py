"""The classes that a mask's numbers or colours stand for."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from defaug.documents import read_json, read_text, read_yaml
from defaug.errors import InputError
from defaug.formats.files import Files
from defaug.formats.good_names import is_good_name
from defaug.formats.photo import SIDE_NAMES, WHITE, Mask, Photo, Value
from defaug.formats.places import place_of

MOST_LEGEND_BYTES = 64 << 10
VOID = 255
"""What VOC draws around each region, and others where nothing is known."""
_BACKGROUND = re.compile("_*(back_?ground|bg|void|unlabell?ed|ignored?|none)_*", re.IGNORECASE)

Legend = dict[int | str, str]


def by_legend(files: Files, photos: list[Photo], legends: Sequence[Path]) -> list[Photo]:
    """With each value named by the nearest file that lists the classes, such as labelmap.txt."""
    values = {value[:2] for photo in photos for mask in photo.masks for value in mask.values}
    read = {path: legend for path in legends if values and (legend := _read(path))}
    # White masks are plain ones, whatever list lies beside them.
    if values <= {WHITE, (None, WHITE[1])}:
        read = {path: legend for path, legend in read.items() if legend.keys() & set(WHITE)}
    # So are masks of one value, where the photos' folders or shapes name the classes.
    if len(values) == 1:
        named = {name for photo in photos for name in files.parts(photo.path)}
        named.update(shape.label for photo in photos for shape in photo.shapes or ())
        read = {path: legend for path, legend in read.items() if named.isdisjoint(legend.values())}
    if not read:
        return photos
    homes = {path.parent: path for path in reversed(read)}

    @cache
    def nearest(folder: Path) -> Path:
        found = next((homes[f] for f in (folder, *folder.parents) if f in homes), next(iter(read)))
        files.used.add(found)
        return found

    def name(mask: Mask, value: Value) -> str | None:
        legend = read[path := nearest(mask.path.parent)]
        for key in (value.colour, value.number):
            if key in legend:
                return "" if _BACKGROUND.fullmatch(legend[key]) else legend[key]
        if value.number == VOID and len(mask.values) > 1:
            return ""
        if not value.share:
            return None  # it cannot be read, which is reported with the other broken files
        shown = value.colour if value.number is None else value.number
        raise InputError(
            f"{mask.path}: has the value {shown}, which {path} does not name. Add it there, and "
            "draw masks without soft edges."
        )

    return _named(photos, name)


def by_themselves(files: Files, photos: list[Photo]) -> list[Photo]:
    """Classes from the masks alone: from their folders, their names' endings or their values."""
    masks = [mask for photo in photos for mask in photo.masks if mask.values]
    shared = frozenset().union(*(place_of(files.parts(photo.path)) for photo in photos))

    def own_folder(mask: Mask, _: Photo) -> str:
        last = files.parts(mask.path)[1:][-1:]
        return last[0] if place_of(last) - shared - SIDE_NAMES.keys() else ""

    def ending(mask: Mask, photo: Photo) -> str:
        found = re.fullmatch(r"[._-]([^\W\d]+)", mask.path.stem.removeprefix(photo.path.stem))
        return found[1] if found and place_of((found[1],)) else ""

    for rule in (own_folder, ending):
        names = {mask: rule(mask, p) for p in photos for mask in p.masks if mask.values}
        if len({*names.values()}) > 1 and all(names.values()):
            return _named(photos, lambda mask, _: names[mask])  # noqa: B023 - called at once
    # A value that never leads in a mask is the rim of another.
    leads = {_plain_name(max(mask.values, key=lambda value: value.share)) for mask in masks}
    is_numbered = all(value.number is not None for mask in masks for value in mask.values)
    low = {v.number for mask in masks for v in mask.values if v.number and v.number < 32}
    has_ids = is_numbered and len(low) > 1 and 1 in low and max(low) <= 2 * len(low)
    if not has_ids and (len(leads) < 2 or leads == {"class_1", "class_255"}):
        return photos
    advice = "To name them, add a classes.csv with rows such as '1,scratch' or 'dent,0,0,255'."
    files.note([mask.path for mask in masks], "masks give classes by their values", advice)

    def name(mask: Mask, value: Value) -> str:
        is_void = value.number == VOID and has_ids and len(mask.values) > 1
        return "" if is_void else _plain_name(value)

    return _named(photos, name)


def _plain_name(value: Value) -> str:
    return f"class_{value.colour[1:] if value.number is None else value.number}"


def _named(photos: list[Photo], name: Callable[[Mask, Value], str | None]) -> list[Photo]:
    def named(mask: Mask) -> Mask:
        return mask._replace(values=tuple(v._replace(label=name(mask, v)) for v in mask.values))

    return [replace(p, masks=tuple(map(named, p.masks))) if p.masks else p for p in photos]


def _read(path: Path) -> Legend:
    """Each row has a name, and a number, a colour, both or neither."""
    rows = [row for line in _lines(path) if (row := _row(line))]
    if any(numbers for _, numbers in rows):
        rows = [row for row in rows if row[1]]  # without a header
    rows = [row for row in rows if row[0] != "__ignore__"]
    starts_blank = rows and (_BACKGROUND.fullmatch(rows[0][0]) or is_good_name(rows[0][0]))
    legend: Legend = {}
    for place, (name, numbers) in enumerate(rows, 0 if starts_blank else 1):
        if len(numbers) not in (0, 1, 3, 4):
            return {}
        legend[numbers[0] if len(numbers) in (1, 4) else place] = name
        if len(numbers) > 1:
            legend["#{:02x}{:02x}{:02x}".format(*numbers[-3:])] = name
    return legend


def _lines(path: Path) -> list[str]:
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return read_text(path, MOST_LEGEND_BYTES).splitlines()
    content = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    if isinstance(content, dict):
        content = next(
            (content[k] for k in ("names", "classes", "labels") if k in content), content
        )
    items = content.items() if isinstance(content, dict) else content
    return [
        json.dumps([*item.values()] if isinstance(item, dict) else item, ensure_ascii=False)
        for item in (items if isinstance(content, dict | list) else ())
    ]


def _row(line: str) -> tuple[str, list[int]] | None:
    line = re.sub(r"#([0-9a-f]{6})\b", lambda m: str([*bytes.fromhex(m[1])]), line, flags=re.I)
    cells = re.split("[:,;=\t]", line) if re.search("[:,;=\t]", line) else line.split()
    cells = [cell for each in cells if (cell := each.strip(" \"'[]()"))]
    numbers = [int(n) for cell in cells if re.fullmatch("[0-9 ]{1,16}", cell) for n in cell.split()]
    words = [cell for cell in cells if not re.fullmatch("[0-9 ]+", cell)]
    if not words or line.startswith("#"):
        return None
    return (words[0] if re.search("[:,;=\t]", line) else " ".join(words)), numbers
