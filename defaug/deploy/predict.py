"""Classify any number of photos, a batch at a time."""

import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from defaug.defects import Array
from defaug.deploy.models import load_inspector
from defaug.errors import InputError
from defaug.formats.decode import pixels_of, read_pixels
from defaug.formats.recognise import photos_to_judge
from defaug.formats.table import listed_images
from defaug.runs.folder import RunFolder
from defaug.runtime.device import Runtime
from defaug.runtime.progress import say, track
from defaug.runtime.threads import in_threads

_ONE = str, os.PathLike, np.ndarray, Tensor, Image.Image
CHUNK = 16


@dataclass(frozen=True)
class Prediction:
    image: Path | int
    """The file, or for an image in memory its place among the inputs."""
    label: str | None
    """`None` if the photo could not be classified, and then `error` says why."""
    scores: dict[str, float]
    error: str | None = None


def predict(run: RunFolder, images: Any, device: str) -> Iterator[Prediction]:
    inspector, classes = load_inspector(run, Runtime.choose(device)), run.record.classes
    if isinstance(images, _ONE) or not isinstance(images, Iterable):
        images = [images]
    photos: Iterable[Any] = chain.from_iterable(map(photos_in, images))
    if isinstance(images, Sized):
        photos = track(listed := list(photos), "Classifying", len(listed))

    def read(place: int, photo: Any) -> tuple[Path | int, list[Array] | str]:
        name = photo if isinstance(photo, Path) else place
        try:
            if isinstance(photo, Path):
                return name, inspector.views(read_pixels(photo)[0], photo)
            return name, inspector.views(pixels_of(_as_array(photo)), f"image {place}")
        except InputError as error:
            return name, str(error)

    def stream() -> Iterator[Prediction]:
        # A camera's stream gets each answer before its next frame is asked for.
        is_live = not isinstance(images, Sized)
        decoded = (map if is_live else in_threads)(lambda pair: read(*pair), enumerate(photos))
        while chunk := list(islice(decoded, 1 if is_live or inspector.framing.tile else CHUNK)):
            readable = [views for _, views in chunk if isinstance(views, list)]
            scores = inspector.scores(readable) if readable else torch.empty(0, len(classes))
            answers = zip(inspector.decide(scores).tolist(), scores.tolist(), strict=True)
            for name, views in chunk:
                if isinstance(views, str):
                    yield Prediction(name, None, {}, views)
                else:
                    label, row = next(answers)
                    yield Prediction(name, classes[label], dict(zip(classes, row, strict=True)))

    return stream()


def photos_in(given: Any) -> Iterable[Any]:
    """The files of a folder or a CSV, or the images of a batch."""
    if not isinstance(given, str | os.PathLike):
        return given if getattr(given, "ndim", 0) == 4 else [given]
    if not (path := Path(given)).exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file():
        return listed_images(path) if path.suffix.lower() in (".csv", ".tsv") else [path]
    photos, skipped = photos_to_judge(path)
    if skipped:
        say(f"Passing over {len(skipped)} masks and other files, such as {skipped[0]}.")
    if not photos:
        raise InputError(f"{path}: holds no photos.")
    return photos


def _as_array(image: Any) -> Any:
    """Tensors have their channels first, as torchvision's do."""
    if not isinstance(image, Tensor):
        return image
    tensor = image.detach().cpu()
    array = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    is_planar = array.ndim == 3 and len(array) in (1, 3, 4)
    return array.transpose(1, 2, 0) if is_planar else array
