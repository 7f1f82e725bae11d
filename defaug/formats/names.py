"""The names of the files that defaug writes."""

import re
from collections import Counter
from collections.abc import Callable

from defaug.formats.entry import Entry, Outgoing
from defaug.hashing import digest

MANIFEST = "manifest.csv"
PROVENANCE = "provenance.json"
DEFECTS = "defects.json"
SYNTHETIC_MARK = ".synthetic"
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$')
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|manifest\.csv|(provenance|defects)\.json", re.I
)


def safe_name(text: str) -> str:
    """A file name on any system, and a different one for each text."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)
    if _RESERVED.fullmatch(name):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    return name if len(name.encode()) <= 120 else f"{name[:24]}-{digest(text)[:8]}"


def short_id(id: str) -> str:
    return id[:10]


def file_names(outgoing: Outgoing, folder_of: Callable[[Entry], str] | None = None) -> list[str]:
    """Each entry's path, by default in its class's folder. It depends on pixels, not on order."""
    seen: Counter[str] = Counter()
    folders = [safe_name(name) for name in outgoing.classes]
    names = []
    for entry in outgoing.entries:
        folder = folder_of(entry) if folder_of else folders[entry.label]
        stem = f"{folder}/{safe_name(entry.name)}-{short_id(entry.id)}"
        seen[stem] += 1
        copy = f"-{seen[stem]}" if seen[stem] > 1 else ""
        mark = "" if entry.origin == "real" else SYNTHETIC_MARK
        names.append(f"{stem}{copy}{mark}.png")
    return names
