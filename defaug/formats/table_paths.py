"""Which folder the relative paths in a table start from."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.places import IMAGE_WORD


def under(base: Path, cell: str) -> Path:
    return Path(os.path.normpath(base / cell.replace("\\", "/")))


def base_folder(table: Path, cells: Sequence[str], but: Path | None = None) -> Path:
    """The one folder in which the most of the listed relative paths exist."""
    relative = [cell for cell in cells if cell and not under(Path(), cell).is_absolute()]
    sample = relative[:: len(relative) // 100 + 1]

    if not sample or (table.parent != but and _count(table.parent, sample) == len(sample)):
        return table.parent
    near = _folders_near(table, are_bare=all(len(under(Path(), c).parts) == 1 for c in sample))
    found = {folder: _count(folder, sample) for folder in near if folder != but}
    if not (most := max(found.values(), default=0)):
        raise InputError(
            f"{table}: lists files such as {sample[0]}, which are not in its folder, nor in one "
            "above or just below it. Write the paths relative to the CSV, or in full."
        )
    best = [folder for folder, count in found.items() if count == most]
    if table.parent in best:
        return table.parent
    best = [folder for folder in best if re.fullmatch(IMAGE_WORD, folder.name.lower())] or best
    if len({folder.resolve() for folder in best}) > 1:
        raise InputError(
            f"{table}: lists files such as {sample[0]}, which are in both {best[0]} and "
            f"{best[1]}. Write the paths relative to the CSV, or in full."
        )
    return best[0]


def mask_folder(table: Path, base: Path, images: list[str], masks: list[str]) -> Path:
    """The photos' folder, unless the masks are not there, or are named just as their photos."""
    listed = list(filter(None, masks))
    if not set(images).isdisjoint(listed):
        return base_folder(table, listed, but=base)
    return base if _count(base, listed) else base_folder(table, listed)


def _count(folder: Path, cells: Sequence[str]) -> int:
    # Unlike pathlib, this takes a folder that is closed to us for an empty one.
    return sum(map(os.path.isfile, (under(folder, cell) for cell in cells)))


def _folders_near(table: Path, are_bare: bool) -> Iterator[Path]:
    yield table.parent
    above = Path(os.path.normpath(table.absolute())).parents[1:]
    # Far above, a bare name such as 1.png is some other file.
    yield from above[:1] if are_bare else above
    yield from (folder / "images" for folder in above[:1])
    for pattern in ("[!.]*/", "[!.]*/[!.]*/"):
        yield from sorted(table.parent.glob(pattern))
