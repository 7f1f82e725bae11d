"""Classify any number of photos, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from defaug.deploy.models import as_seen, load_classifier
from defaug.errors import InputError
from defaug.formats.decode import read_photo
from defaug.formats.files import walk
from defaug.formats.folders import photos_in
from defaug.formats.photo import Photo
from defaug.formats.table import beside, table_rows
from defaug.run.folder import RunFolder
from defaug.run.operating import decide
from defaug.runtime.device import Runtime
from defaug.runtime.progress import say, track
from defaug.runtime.threads import in_threads
from defaug.samples.images import batch_size_for
from defaug.samples.pixels import Array
from defaug.samples.spec import ImageSpec

MOST_OFF_SCALE = 0.05
"""The share of a photo that may be brighter than the training photos' scale."""


@dataclass(frozen=True)
class Prediction:
    image: Path
    label: str | None
    """`None` if the photo could not be classified, and then `error` says why."""
    scores: dict[str, float]
    error: str | None = None


def predict(run: RunFolder, paths: list[Path], device: str) -> Iterator[Prediction]:
    runtime = Runtime.choose(device)
    model = load_classifier(run, runtime)
    runtime.arrange(model)
    files = [file for path in paths for file in _photo_files(path)]
    record, crop = run.record, run.recipe.data.crop
    threshold = record.threshold

    def read(path: Path) -> tuple[Path, Tensor | str]:
        try:
            pixels = _checked(read_photo(Photo(path, ""))[0], path, record.spec, crop)
        except InputError as error:
            return path, str(error)
        return path, as_seen(model, record.spec, pixels)

    def classify(chunk: list[tuple[Path, Tensor | str]]) -> Iterator[Prediction]:
        readable = [pixels for _, pixels in chunk if isinstance(pixels, Tensor)]
        answers: Iterator[tuple[int, list[float]]] = iter(())
        if readable:
            with torch.inference_mode():
                scores = model(torch.cat(readable).to(runtime.device)).softmax(1).cpu()
            labels = decide(scores, record.good, threshold)
            answers = zip(labels.tolist(), scores.tolist(), strict=True)
        for path, pixels in chunk:
            if isinstance(pixels, str):
                yield Prediction(path, None, {}, pixels)
            else:
                label, row = next(answers)
                by_class = dict(zip(record.classes, row, strict=True))
                yield Prediction(path, record.classes[label], by_class)

    def stream() -> Iterator[Prediction]:
        decoded = track(in_threads(read, files), "Classifying", len(files))
        count = 1 if model.size_for else min(16, batch_size_for(record.spec))
        while chunk := list(islice(decoded, count)):
            yield from classify(chunk)

    return stream()


def _checked(pixels: Array, path: Path, spec: ImageSpec, crop: int | None) -> Array:
    """Refuse what the model would misjudge without a sign."""
    if 8 * pixels.itemsize > spec.depth:
        raise InputError(f"{path}: has 16 bits, but the model was trained on 8-bit photos.")
    if pixels.itemsize > 1 and (pixels > spec.white).mean() > MOST_OFF_SCALE:
        raise InputError(
            f"{path}: has values up to {pixels.max()}, but the model's white is {spec.white}."
        )
    if crop and max(pixels.shape[1:]) > 1.5 * crop:
        raise InputError(f"{path}: the model learnt on {crop} px crops, so cut this into tiles.")
    return pixels


def _photo_files(path: Path) -> Iterable[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file():
        if path.suffix.lower() not in (".csv", ".tsv"):
            return [path]
        return [beside(path, row.get("image", "")) for _, row in table_rows(path, ("image",))]
    photos, masks = photos_in(files := walk(path))
    if skipped := [*files.others, *masks]:
        say(f"Passing over {len(skipped)} masks and other files, such as {skipped[0]}.")
    if not photos:
        raise InputError(f"{path}: holds no photos.")
    return photos
