"""Image sets from tensors."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from defaug.defects import Defects
from defaug.formats.photo import Origin
from defaug.samples.batch import Batch
from defaug.samples.images import Images
from defaug.samples.spec import ImageSpec
from defaug.synthesize.keep import store, stored_rows


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="defaug-", ignore_cleanup_errors=True)


def scratch_folder() -> Path:
    """A new folder that lasts as long as the process."""
    return Path(tempfile.mkdtemp(dir=_scratch().name))


def images_from(
    pixels: Tensor,
    labels: Sequence[int] | Tensor,
    *,
    classes: Sequence[str] | None = None,
    masks: Tensor | None = None,
    defects: Sequence[Defects | None] | None = None,
    groups: Sequence[str] | None = None,
    good: int | None = None,
    origin: Origin = "real",
) -> Images:
    """(N, C, H, W) floats, stored with 8 bits. Without `groups`, each image is its own part."""
    _, channels, height, width = pixels.shape
    spec, numbers = ImageSpec(height, width, channels), torch.as_tensor(labels).long()
    store(
        [Batch(pixels, numbers, masks, defects=defects)],
        spec,
        folder := scratch_folder(),
        "images_from",
    )
    rows = (
        replace(
            row, origin=origin, sources=frozenset([row.id]), group=groups[i] if groups else row.id
        )
        for i, row in enumerate(stored_rows(folder, ""))
    )
    return Images(
        spec, tuple(classes or map(str, range(int(numbers.max()) + 1))), tuple(rows), good
    )


def example_images(spec: ImageSpec, seed: int = 0, origin: Origin = "real") -> Images:
    """Four textured photos each of a good class and of two with masked spots."""
    chance = torch.Generator().manual_seed(seed)
    coarse = torch.rand(12, spec.channels, spec.height // 2, spec.width // 2, generator=chance)
    pixels = 0.4 + 0.2 * interpolate(coarse, spec.size, mode="bilinear")
    masks, labels = torch.zeros(12, 1, *spec.size), torch.arange(3).repeat_interleave(4)
    for index in range(4, 12):
        masks[index, :, index : index + 6, 2 * index : 2 * index + 6] = 1
    pixels = torch.where(masks > 0, (0.8 * labels - 0.7)[:, None, None, None], pixels)
    classes = ["good", "dark", "bright"]
    return images_from(pixels, labels, classes=classes, masks=masks, good=0, origin=origin)
