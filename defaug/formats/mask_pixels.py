"""What a mask file marks, and whether a file is a mask at all."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from defaug.defects import Array
from defaug.errors import InputError
from defaug.formats.decode import read_pixels
from defaug.formats.photo import WHITE, Value
from defaug.runtime.cache import file_state, remembered

REVISION = 2
MOST_VALUES = 64


class Look(NamedTuple):
    values: tuple[Value, ...]
    """All but the background. Soft edges are cut, and leave one value."""
    flatness: float
    """The share of the four commonest levels, which is low in a photo, and 0 in a broken file."""


def look_at(path: Path) -> Look:
    try:
        return _stored(path)[0]
    except InputError:
        return Look((Value(*WHITE, 0),), 0)  # reading its defects names the fault


def read_mask(path: Path) -> tuple[Array, Look]:
    """Each pixel's place among the look's values, from 1, or else 0 for the background."""
    look, size, packed = _stored(path)
    return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(size), look


def _stored(path: Path) -> tuple[Look, list[int], bytes]:
    """Decodes a file only the first time."""

    def decode() -> bytes:
        ids, look = _decode(path)
        return json.dumps([*look, ids.shape]).encode() + b"\n" + zlib.compress(ids.tobytes(), 1)

    head, _, packed = remembered("masks", (REVISION, file_state(path)), decode).partition(b"\n")
    values, flatness, size = json.loads(head)
    return Look(tuple(Value(*value) for value in values), flatness), size, packed


def is_plain(path: Path) -> bool:
    """Whether a file holds as little as a mask does, judged without decoding it."""
    with suppress(Exception), path.open("rb") as file:
        length = path.stat().st_size
        file.seek(max(0, length // 2 - 8192))
        sample = file.read(16384)
        if len(zlib.compress(sample, 1)) < 0.4 * len(sample):
            return True
        with Image.open(file) as header:
            is_small = length < 400 + header.width * header.height / 20
            return header.mode in ("1", "P") or (is_small and header.format not in ("JPEG", "AVIF"))
    return False


def _decode(path: Path) -> tuple[Array, Look]:
    pixels = read_pixels(path)[0]
    levels, entries = _levels(path, pixels.max(axis=0))
    counts = np.bincount(levels[levels > 0], minlength=1)
    counts[0] = levels.size - counts.sum()
    flatness = float(np.sort(counts)[-4:].sum() / levels.size)
    # Many levels that reach white are soft edges; a few levels, or only low ones, are class ids.
    is_soft = np.count_nonzero(counts) > 8 and len(counts) > 128
    marked = levels >= (len(counts) // 2 if is_soft else 1)
    if not is_soft:
        shown = np.broadcast_to(pixels[:, marked], (3, int(np.count_nonzero(marked))))
        red, green, blue = (plane.clip(0, 255).astype(np.uint32) for plane in shown)
        colours = red << 16 | green << 8 | blue
        numbers = entries[marked] if entries is not None else shown[0] if len(pixels) == 1 else None
        _, firsts, places, areas = np.unique(
            colours if numbers is None else numbers, True, True, True
        )
        if len(firsts) <= MOST_VALUES:
            ids = np.zeros(levels.shape, np.uint8)
            ids[marked] = places + 1
            values = (
                Value(None if numbers is None else int(numbers[i]), f"#{colours[i]:06x}", share)
                for i, share in zip(firsts, (areas / levels.size).tolist(), strict=True)
            )
            return ids, Look(tuple(values), flatness)
    return marked.view(np.uint8), Look((Value(*WHITE, float(marked.mean())),), flatness)


def _levels(path: Path, brightest: Array) -> tuple[Array, Array | None]:
    """Zero for what is transparent, else black, else a palette's first entry; and any entries."""
    with suppress(OSError, ValueError, SyntaxError), Image.open(path) as image:
        if image.size == brightest.shape[::-1]:
            entries = np.asarray(image) if image.mode == "P" else None
            if image.has_transparency_data:
                alpha = np.asarray(image.convert("RGBA").getchannel("A"))
                if not alpha.all():
                    return alpha, entries
            return entries if entries is not None and brightest.all() else brightest, entries
    return brightest, None
