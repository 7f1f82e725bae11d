"""The files in a user's folder."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.decode import SUFFIXES, UNREADABLE_SUFFIXES
from defaug.formats.photo import Photo

OUTPUT_MARKER = ".defaug-output"
CONTACT_SHEET = "defaug-contact-sheet.png"
JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
IMAGE_SUFFIXES = SUFFIXES | UNREADABLE_SUFFIXES


@dataclass(frozen=True)
class Files:
    """What lies in a folder, and what the readers have to say about it."""

    root: Path
    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)
    """The other files that a reader has accounted for."""
    notes: list[str] = field(default_factory=list)

    def parts(self, path: Path) -> tuple[str, ...]:
        """The folders between the root and a file."""
        return path.parts[len(self.root.parts) : -1]

    def note(self, paths: Collection[Path], what: str, advice: str = "") -> None:
        if paths:
            self.notes.append(f"{len(paths)} {what}, such as {next(iter(paths))}. {advice}".strip())

    def leave_out(self, paths: Collection[Path], what: str, advice: str = "") -> None:
        self.note(paths, f"{what} and were left out", advice)
        self.ignored.extend(paths)
        self.used.update(paths)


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
    defect_classes: frozenset[str] = frozenset()
    """Every class that some defect has, also those that are no photo's label."""


def walk(root: Path) -> Files:
    """Every file below `root`, in a fixed order, without junk or defaug's own output folders."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    files, visited = Files(root), set()
    for name, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        status = folder.stat()
        identity = (status.st_dev, status.st_ino) if status.st_ino else folder.resolve()
        if identity in visited or (OUTPUT_MARKER in names and folder != root):
            files.ignored.append(folder)
            subfolders.clear()
            continue
        if OUTPUT_MARKER in names and (folder / "dataset" / "manifest.csv").is_file():
            return walk(root / "dataset")
        visited.add(identity)
        files.ignored.extend(folder / entry for entry in (*subfolders, *names) if is_junk(entry))
        subfolders[:] = sorted(entry for entry in subfolders if not is_junk(entry))
        for path in (folder / entry for entry in sorted(names) if not is_junk(entry)):
            (files.images if path.suffix.lower() in IMAGE_SUFFIXES else files.others).append(path)
    return files


def is_junk(name: str) -> bool:
    return name.startswith((".", CONTACT_SHEET.removesuffix(".png"))) or name.lower() in JUNK


def start_of(path: Path, length: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(length)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
