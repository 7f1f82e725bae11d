"""Decode every photo once, in threads, into the cache."""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import TypeAdapter

from defaug.data.crops import crops
from defaug.data.options import Data
from defaug.errors import InputError
from defaug.formats.decode import cut, read_photo
from defaug.formats.photo import Photo
from defaug.hashing import digest
from defaug.parts.likeness import GRAIN, SIGNATURE, signature
from defaug.runtime.cache import cached
from defaug.runtime.progress import track
from defaug.runtime.threads import in_threads
from defaug.samples.blocks import BlockWriter, content_id
from defaug.samples.pixels import Array, resize_mask, resize_stored

REVISION = 2


@dataclass(frozen=True, slots=True)
class Facts:
    """What decoding showed about one photo, or one crop of it."""

    number: int
    """The photo's place in the list that was scanned."""
    id: str
    frame_id: str
    """The whole photo's id, which differs from `id` in a crop."""
    label: str
    window: tuple[int, int, int, int] | None
    size: tuple[int, int]
    channels: int
    depth: int
    peak: int
    mask_id: str | None
    defect_share: float
    block: str = ""
    index: int = 0


@dataclass(frozen=True)
class Scan:
    facts: list[Facts]
    broken: list[str]


_STORED = TypeAdapter(Scan)


def scan(photos: list[Photo], size: tuple[int, int], options: Data) -> tuple[Scan, Path]:
    """The facts, and the folder that holds the pixels at the working size."""

    def build(folder: Path) -> None:
        typical_side = _typical_side(photos)
        writer, result = BlockWriter(folder), Scan([], [])
        decoded = in_threads(lambda p: _decode(*p, size, options, typical_side), enumerate(photos))
        with (folder / "signatures").open("wb") as signatures:
            for outcome in track(decoded, "Reading photos", len(photos)):
                if isinstance(outcome, str):
                    result.broken.append(outcome)
                    signatures.write(bytes(SIGNATURE))
                    continue
                signatures.write(outcome[0].tobytes())
                for facts, pixels, mask in outcome[1]:
                    block, index = writer.add(pixels, mask)
                    result.facts.append(replace(facts, block=block, index=index))
        (folder / "scan.json").write_bytes(_STORED.dump_json(result))

    states = [(p.label, p.shapes, p.annotated_size, _state(p.path), _state(p.mask)) for p in photos]
    cropping = (options.crop, options.good) if options.crop else None
    folder = cached("photos", (REVISION, size, cropping, states), build)
    return _STORED.validate_json((folder / "scan.json").read_bytes()), folder


def signatures_in(folder: Path) -> Array:
    """One row for each scanned photo."""
    return np.fromfile(folder / "signatures", np.int8).reshape(-1, SIGNATURE)


def _state(path: Path | None) -> object:
    """Changes whenever a file does. The change time also catches a copy that kept its date."""
    with suppress(OSError):
        if path:
            status = path.stat()
            return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return str(path)


def _typical_side(photos: list[Photo]) -> float:
    sides = []
    for photo in photos[:: max(1, len(photos) // 50)]:
        with suppress(Exception), Image.open(photo.path) as header:  # decoding names the fault
            sides.append(math.sqrt(header.width * header.height))
    return statistics.median(sides or [GRAIN])


def _peak(pixels: Array) -> int:
    """The highest value, apart from a few stuck pixels."""
    if (peak := int(pixels.max())) == 65535:
        stuck = pixels == peak
        if np.count_nonzero(stuck) <= max(4, pixels.size // 10_000):
            return int(pixels[~stuck].max(initial=0))
    return peak


def _decode(
    number: int, photo: Photo, size: tuple[int, int], options: Data, typical_side: float
) -> str | tuple[Array, list[tuple[Facts, Array, Array | None]]]:
    """A photo's signature and its pieces, or what is wrong with it."""
    try:
        frame, frame_mask = read_photo(photo)
        frame_id = content_id(frame)
        pieces = [photo]
        if options.crop:
            pieces = crops(photo, frame.shape[1:], frame_mask, options.crop, options.good, frame_id)
    except InputError as error:
        return str(error)
    results = []
    for piece in pieces:
        pixels, mask = cut(frame, frame_mask, piece.window)
        small_mask = None if mask is None else resize_mask(mask, size)
        facts = Facts(
            number,
            id=digest(frame_id, piece.window)[:16] if piece.window else frame_id,
            frame_id=frame_id,
            label=piece.label,
            window=piece.window,
            size=(pixels.shape[1], pixels.shape[2]),
            channels=len(pixels),
            depth=8 * pixels.itemsize,
            peak=_peak(pixels),
            mask_id=None if mask is None else content_id(mask),
            defect_share=0 if mask is None else int(np.count_nonzero(mask)) / mask.size,
        )
        results.append((facts, resize_stored(pixels, size), small_mask))
    return signature(frame, typical_side), results
