"""The files in a user's folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.decode import SUFFIXES
from defaug.formats.photo import SIDE_NAMES, Photo, Side

OUTPUT_MARKER = ".defaug-output"
CONTACT_SHEET = "defaug-contact-sheet.png"
JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", CONTACT_SHEET}


@dataclass(frozen=True)
class Files:
    root: Path
    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)

    def parts(self, path: Path) -> tuple[str, ...]:
        """The folders between the root and a file."""
        return path.parts[len(self.root.parts) : -1]

    def side(self, path: Path) -> Side | None:
        """The side that a folder above a file is named after, as in `train` or `val2017`."""
        names = (part.lower().rstrip("0123456789") for part in self.parts(path))
        return next((SIDE_NAMES[name] for name in names if name in SIDE_NAMES), None)


@dataclass(frozen=True)
class Listing:
    """What a layout found."""

    layout: str
    root: Path
    photos: list[Photo]
    ignored: list[Path] = field(default_factory=list)
    good: str | None = None
    """The defect-free class, where the layout itself says so."""
    notes: list[str] = field(default_factory=list)


def walk(root: Path) -> Files:
    """Every file below `root`, in a fixed order, without junk or defaug's own output folders."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    files, visited = Files(root), set()
    for name, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited or (OUTPUT_MARKER in names and folder != root):
            files.ignored.append(folder)
            subfolders.clear()
            continue
        if OUTPUT_MARKER in names and (folder / "dataset" / "manifest.csv").is_file():
            return walk(root / "dataset")
        visited.add(folder.resolve())
        files.ignored.extend(folder / entry for entry in (*subfolders, *names) if is_junk(entry))
        subfolders[:] = sorted(entry for entry in subfolders if not is_junk(entry))
        for path in (folder / entry for entry in sorted(names) if not is_junk(entry)):
            (files.images if path.suffix.lower() in SUFFIXES else files.others).append(path)
    return files


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in JUNK
