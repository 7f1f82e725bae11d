"""What a folder's name says about its files, and which photo another file belongs to."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from defaug.errors import InputError
from defaug.formats.files import IMAGE_SUFFIXES, Files
from defaug.formats.good_names import is_good_name, words_of
from defaug.formats.photo import SIDE_NAMES, Side

MASK_WORD = "masks?|gt|ground[ _-]?truths?|labels?|seg|segmentations?|ann|anno|annotations?"
IMAGE_WORD = "(?:jpeg|png)?images?|imgs?|photos?|pictures?"
_FILLER = re.compile(f"{IMAGE_WORD}|data|dir|obj|set|files|folder")
_DATE = re.compile(r"(19|20)\d\d[-_. ]?[01]\d([-_. ]?[0-3]\d|\b)|\d\d?[-_.]\d\d?[-_.]\d\d")
_MASK_WORD = re.compile(f"{MASK_WORD}|ground|truths?")


def is_date(name: str) -> bool:
    return bool(_DATE.search(name))


def are_numbered(names: Iterable[str]) -> bool:
    """Whether names differ only in their numbers, as serials and cameras do."""
    return len({re.sub(r"\d+", "0", name) for name in names}) == 1


@cache
def is_structural(folder: str) -> bool:
    """Whether a folder, such as `Imgs`, only says that it holds photos."""
    words = words_of(folder)
    return bool(words) and all(map(_FILLER.fullmatch, words))


@cache
def folder_side(folder: str) -> Side | None:
    """The side that a folder is named after, as in `train`, `val2017` or `test_images`."""
    return SIDE_NAMES.get(re.sub(r"(?<=[a-z]) 20\d\d$", "", _plain(folder, _FILLER)))


def side_of(folders: Iterable[str]) -> Side | None:
    return next(filter(None, map(folder_side, folders)), None)


def side_in_name(name: str) -> Side | None:
    """The one side that a name mentions, as in `instances_val2017`."""
    sides = {SIDE_NAMES[word] for word in words_of(name) if word in SIDE_NAMES}
    return sides.pop() if len(sides) == 1 else None


def _plain(folder: str, *dropped: re.Pattern[str]) -> str:
    return " ".join(w for w in words_of(folder) if not any(p.fullmatch(w) for p in dropped))


@cache
def place_of(folders: tuple[str, ...]) -> frozenset[str]:
    """What some folders say besides the kind of file, so `train_masks` is `train_images`."""
    names = (_plain(folder, _FILLER, _MASK_WORD) for folder in folders)
    return frozenset(folder_side(name) or name for name in names if name)


class Namesakes:
    """Photos by their stems. Of several with one stem, the nearest in the tree is meant."""

    def __init__(
        self, files: Files, photos: Iterable[Path], key: Callable[[str], str] = str.lower
    ) -> None:
        self.files, self._key = files, key
        self._photos: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for photo in photos:
            stem = key(photo.stem)
            for name in ("", *place_of(files.parts(photo))):
                self._photos[stem, name].append(photo)
        self._names = {name for _, name in self._photos}

    def nearest(self, name: str, folders: tuple[str, ...], side: Side | None = None) -> list[Path]:
        """The photos that a stem or file name means, when it is found in these folders."""
        stem, _, suffix = name.rpartition(".")
        for key in (name, stem) if f".{suffix.lower()}" in IMAGE_SUFFIXES else (name,):
            if (key := self._key(key)) and (key, "") in self._photos:
                break
        else:
            return []
        # A folder that photos have too, such as a class or a side, must be the photo's own.
        place = place_of(folders) & self._names
        fewest = min((self._photos.get((key, word), []) for word in ("", *place)), key=len)
        found = [photo for photo in fewest if place <= place_of(self.files.parts(photo))]
        if len(found) < 2:
            return found

        side = side or side_in_name(" ".join(folders))

        def closeness(photo: Path) -> tuple[int, ...]:
            own = self.files.parts(photo)
            return (
                side is not None and side_of(own) == side,
                own == folders,
                -len(place_of(own)),
                len(set(own) & set(folders)),
                photo.name == name,
                not any(map(is_good_name, own)),
            )

        best = max(map(closeness, found))
        return [photo for photo in found if closeness(photo) == best]

    def beside(self, path: Path, stem: str | None = None) -> list[Path]:
        """The photo that a mask or an annotation file is named after, in each of its formats."""
        return _in_one_folder(self.nearest(stem or path.stem, self.files.parts(path)), path)

    def above(self, path: Path) -> list[Path]:
        """The photo that a file's folder is named after, where each photo has several masks."""
        *folders, name = self.files.parts(path) or ("",)
        if not (place := place_of((name,))) or place & self._names:
            return []
        return _in_one_folder(self.nearest(name, tuple(folders)), path)

    def named_in(self, document: Path, name: str, side: Side | None = None) -> list[Path]:
        """The photo that a document gives the path of, perhaps as another machine saw it."""
        given = PurePosixPath(name.replace("\\", "/"))
        folders = (*self.files.parts(document), *given.parts[:-1])
        found = self.nearest(given.name, folders, side)
        return _in_one_folder(found or self.nearest(given.name, given.parts[:-1], side), document)


def _in_one_folder(photos: Sequence[Path], source: Path) -> list[Path]:
    if len(photos) > 1 and (other := next((p for p in photos if p.parent != photos[0].parent), 0)):
        raise InputError(
            f"{source}: may refer to {photos[0]} or to {other}. Give the photos different "
            "names, or put their labels in folders with the same names as theirs."
        )
    return list(photos)
