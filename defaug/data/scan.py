"""Decode each photo once, into the cache, and read its defects."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from defaug.defects import Array
from defaug.errors import InputError
from defaug.formats.decode import read_pixels
from defaug.formats.marks import marks_key, read_defects
from defaug.formats.photo import Photo
from defaug.parts.thumbnail import Thumbnail
from defaug.runtime.cache import cache_root, file_state, recall, remember, remembered
from defaug.runtime.progress import track
from defaug.runtime.threads import in_threads
from defaug.samples.spec import Size
from defaug.samples.store import PhotoPixels, content_id, naming_the_photo

REVISION = 4
MOST_KEPT = 16 << 30
"""The bytes of decoded pixels that one set may add to the cache."""


@dataclass(frozen=True)
class Frame:
    """A whole photo, as it was found."""

    photo: Photo
    pixels: PhotoPixels
    marks: str | None
    areas: dict[str, int]
    """The pixels of each class of defect."""


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, int, int]
    depth: int
    id: str
    peak: int
    orientation: int

    def pixels(self, path: Path) -> PhotoPixels:
        channels, height, width = self.shape
        size = height, width
        return PhotoPixels((channels, *size), self.depth, path, self.id, size, self.peak)


def scan(
    photos: Sequence[Photo], classes: Sequence[str], size: Size | None
) -> Iterator[Frame | str]:
    """Each photo's frame, or what is wrong with it. `size` is a view that will be asked for."""
    numbers = {name: number for number, name in enumerate(classes)}
    cache_root().mkdir(parents=True, exist_ok=True)
    room = min(MOST_KEPT, shutil.disk_usage(cache_root()).free // 4)

    def decode(path: Path) -> bytes:
        nonlocal room
        pixels, orientation = read_pixels(path)
        identity, depth = content_id(pixels), 8 * pixels.itemsize
        header = _Header(pixels.shape, depth, identity, _peak(pixels), orientation)
        remember("thumbnails", (REVISION, identity), Thumbnail.of(pixels).png)
        if (room := room - pixels.nbytes) >= 0:
            remember("pixels", identity, np.ascontiguousarray(pixels).data.cast("B"))
        if size:
            header.pixels(path).view_of(pixels, size)
        return json.dumps(asdict(header)).encode()

    def key(photo: Photo) -> object:
        return REVISION, file_state(photo.path)

    def frame(photo: Photo, known: bytes | None) -> Frame | str:
        try:
            with naming_the_photo(photo.path):
                found = known or remembered("photos", key(photo), lambda: decode(photo.path))
            header = _Header(**json.loads(found))
            pixels = header.pixels(photo.path)
            return Frame(photo, pixels, *_marks(photo, pixels.size, header.orientation, numbers))
        except InputError as error:
            return str(error)

    known = [recall("photos", key(photo)) for photo in photos]
    # Threads pay only where there is decoding to do.
    work = map if all(known) else in_threads
    frames = work(lambda pair: frame(*pair), zip(photos, known, strict=True))
    return track(frames, "Reading photos", len(photos))


def thumbnail_of(pixels: PhotoPixels) -> Thumbnail:
    key = REVISION, pixels.frame_id
    return Thumbnail(
        remembered("thumbnails", key, lambda: Thumbnail.of(pixels.at()).png), pixels.size
    )


def _marks(
    photo: Photo, size: Size, orientation: int, numbers: Mapping[str, int]
) -> tuple[str | None, dict[str, int]]:
    def read() -> bytes:
        defects = read_defects(photo, size, orientation, numbers)
        names = list(numbers)
        areas = {names[item.label]: 0 for item in defects or ()}
        for item in defects or ():
            areas[names[item.label]] += item.area
        return json.dumps([None if defects is None else defects.encoded(), areas]).encode()

    if not photo.is_annotated:
        return None, {}
    key = REVISION, marks_key(photo), size, orientation, numbers
    marks, areas = json.loads(remembered("defects", key, read))
    return marks, areas


def _peak(pixels: Array) -> int:
    if (peak := int(pixels.max())) == 65535:
        stuck = pixels == peak
        if np.count_nonzero(stuck) <= max(4, pixels.size // 10_000):
            return int(pixels[~stuck].max(initial=0))
    return peak
