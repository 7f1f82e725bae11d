"""The photos that a run's model has seen, kept small so that they can be recognised later."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from defaug.data.load import load_images
from defaug.errors import InputError
from defaug.parts.grouping import Shot
from defaug.parts.thumbnail import Thumbnail

SEEN = "seen.safetensors"
FORMAT = 1


def write_seen(shots: Sequence[Shot], folder: Path) -> None:
    thumbnails = [shot.thumbnail() for shot in shots]
    facts = [
        [shot.name, shot.ids, shot.label, shot.group, shot.hints, thumbnail.size]
        for shot, thumbnail in zip(shots, thumbnails, strict=True)
    ]
    pngs = {str(n): np.frombuffer(one.png, np.uint8) for n, one in enumerate(thumbnails)}
    header = {"shots": json.dumps({"format": FORMAT, "photos": facts})}
    (folder / SEEN).write_bytes(save(pngs, header))


def read_seen(folder: Path) -> list[Shot]:
    if not (path := folder / SEEN).exists():
        return _recovered(folder)
    shots = []
    try:
        with safe_open(path, "np") as file:
            photos = json.loads(file.metadata()["shots"])["photos"]
            for number, (name, ids, label, group, hints, size) in enumerate(photos):
                thumbnail = partial(Thumbnail, file.get_tensor(str(number)).tobytes(), tuple(size))
                shots.append(Shot(name, tuple(ids), label, group, tuple(hints), thumbnail))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged: {error}.") from None
    return shots


def _recovered(folder: Path) -> list[Shot]:
    """The first release kept no such file, but its run has copies, and names the source photos."""
    shots = list(load_images(folder / "dataset", find_parts=False).shots.values())
    with suppress(InputError):
        sources = load_images(folder / "split.csv", find_parts=False, skip_broken=True)
        shots += (shot for photo, shot in sources.shots.items() if photo.side != "test")
    # It did not say which parts were guessed.
    return [replace(s, group=None, hints=(*s.hints, *filter(None, [s.group]))) for s in shots]
