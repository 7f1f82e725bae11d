"""Milliseconds on one core for a `Synthesizer` to edit a good photo, on the sets in DATA.

Each photo is enlarged or shrunk to a megapixel, with its defects, before anything is fitted.
"""

import math
import tempfile
import time
from pathlib import Path

import click
import cv2
import numpy as np
import torch

from defaug import Synthesizer, load_images
from defaug.runtime.progress import console
from defaug_plugins import Procedural, Transplant

SETS = {
    "magnetic-tile": {},
    "bottle": {},
    "kolektor": {},
    "ballscrew": {"unannotated": "good"},
    "boards": {},
}


def megapixel(photos, folder):
    """Five photos of each class and twenty good ones, with masks. Returns the good ones."""
    frames = []
    for label in set(photos.labels.tolist()):
        rows = photos.of_class(label).rows[: 20 if label == photos.good else 5]
        for number, row in enumerate(rows):
            size = tuple(round(n * 1000 / math.sqrt(math.prod(row.size))) for n in row.size)
            (place := folder / ("good" if label == photos.good else f"c{label}")).mkdir(
                exist_ok=True
            )
            pixels = np.ascontiguousarray(row.pixels.at(size).transpose(1, 2, 0))
            cv2.imwrite(str(place / f"{number}.bmp"), pixels[..., ::-1])
            if label == photos.good:
                frames.append(pixels)
            else:
                mask = row.defects(size).of_class(label).union()
                cv2.imwrite(str(place / f"{number}_mask.png"), 255 * mask.view(np.uint8))
    return frames


@click.command(help=__doc__)
@click.argument("data", type=Path)
def main(data):
    console.quiet = True
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for name, options in SETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            frames = megapixel(load_images(data / name, **options), Path(scratch))
            photos = load_images(scratch, size="native", good="good")
            for plugin in (Transplant(), Procedural()):
                start = time.process_time()
                synthesizer = Synthesizer(plugin, photos)
                fitted = time.process_time()
                edited = [bool(synthesizer(image=frame)["labels"]) for frame in 5 * frames]
                each = 1000 * (time.process_time() - fitted) / len(edited)
                print(
                    f"{name}, {plugin.name}: {each:.1f} ms, {np.mean(edited):.0%} of the photos "
                    f"edited, {fitted - start:.1f} s to fit",
                    flush=True,
                )


if __name__ == "__main__":
    main()
