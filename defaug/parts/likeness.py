"""Find photos of one part by their pixels.

A part is told by its surface grain, as a finger by its print: outline and lighting are what
different parts in one fixture share. A second, coarse view catches copies that were resized, or
compressed until their grain was gone. In both, a match must stand out from the photo's likeness
to unrelated photos, so that whatever the whole set has in common cancels.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from defaug.samples.pixels import Array

GRAIN = 96
OUTLINE = 32
SIGNATURE = GRAIN**2 + OUTLINE**2
CANDIDATES = 16
UNRELATED_RANK = 48
UNRELATED = 3
GRAIN_MARGIN = 0.2
OUTLINE_RATIO = 0.02
CHUNK = 32


def signature(pixels: Array, typical_side: float) -> Array:
    """A photo's two views, as bytes. Photos share one scale, so different crops still align."""
    side = math.sqrt(pixels[0].size)
    scale = min(1, max(1.25 * GRAIN / typical_side, 0.5 * GRAIN / side))
    size = [max(1, round(length * scale)) for length in pixels.shape[:0:-1]]
    grey = _shrink(pixels.sum(axis=0, dtype=np.float32), size) / len(pixels)
    outline = _shrink(grey, [OUTLINE, OUTLINE])
    return np.concatenate([_bytes(_grain(grey)), _bytes(outline - outline.mean())])


def _shrink(plane: Array, size: list[int]) -> Array:
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def _grain(grey: Array) -> Array:
    top, left = (max(0, length - GRAIN) // 2 for length in grey.shape)
    grey = grey[top : top + GRAIN, left : left + GRAIN]
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1)
    energy = cv2.GaussianBlur(detail * detail, (0, 0), 1.5)
    # The root of the energy would level edges with the grain. This higher power silences them.
    usual = max(float(np.median(energy)), 0.02)
    detail = detail / usual**0.5 / (2 + energy / usual) ** 1.5
    # Streaks and a line-scan camera's own pattern run the whole length of a photo.
    detail = detail - detail.mean(axis=0, keepdims=True)
    detail = detail - detail.mean(axis=1, keepdims=True)
    spare = [GRAIN - length for length in detail.shape]
    return np.pad(detail, [(n // 2, n - n // 2) for n in spare])


def _bytes(view: Array) -> Array:
    scaled: Array = view.ravel() * (127 / max(float(np.abs(view).max()), 1e-2))
    return scaled.round().astype(np.int8)


def alike_pairs(signatures: Array) -> Iterator[tuple[int, int]]:
    """The pairs of rows that show the same part."""
    count = len(signatures)
    if count < 3:
        return
    views = torch.from_numpy(signatures)
    grains = views[:, : GRAIN**2].unflatten(1, (GRAIN, GRAIN))
    outlines = views[:, GRAIN**2 :].unflatten(1, (OUTLINE, OUTLINE))
    unrelated = min(UNRELATED, count // 3)
    ranks = min(count - 1, UNRELATED_RANK, max(count // 2, 12))
    others = _nearest(_descriptors(grains, outlines), ranks)
    candidates = others[:, : min(CANDIDATES, ranks - unrelated)]
    compared = torch.cat([candidates, others[:, -unrelated:]], dim=1)

    def scores(kind: Tensor) -> tuple[Tensor, Tensor]:
        peaks = _correlation_peaks(kind, compared)
        usual = peaks[:, -unrelated:].median(dim=1).values
        return peaks[:, :-unrelated], torch.maximum(usual[:, None], usual[candidates])

    grain, usual_grain = scores(grains)
    outline, usual_outline = scores(outlines)
    alike = (grain > usual_grain + GRAIN_MARGIN) | (
        1 - outline < OUTLINE_RATIO * (1 - usual_outline)
    )
    for row, place in alike.nonzero().tolist():
        yield row, int(candidates[row, place])


def _descriptors(grains: Tensor, outlines: Tensor) -> Tensor:
    """Vectors that hardly change with a shift: the grain's spectrum and a thumbnail."""
    taper = torch.hann_window(GRAIN)
    band = GRAIN // 4
    spectra = torch.empty(len(grains), 2 * band * band)
    for chunk, spectrum in zip(grains.split(CHUNK), spectra.split(CHUNK), strict=True):
        low = torch.fft.rfft2(chunk * taper * taper[:, None])[..., :band].abs()
        spectrum.copy_(_unit(torch.cat([low[:, :band], low[:, -band:]], dim=1).sqrt()))
    spectra.sub_(spectra.mean(0)).div_(spectra.std(0) + 1e-9)
    thumbnails = _unit(avg_pool2d(outlines.float(), 4))
    return torch.cat([_unit(spectra), 0.7 * _unit(thumbnails - thumbnails.mean(0))], dim=1)


def _unit(views: Tensor) -> Tensor:
    flat = views.flatten(1)
    return normalize(flat - flat.mean(1, keepdim=True))


def _nearest(descriptors: Tensor, count: int) -> Tensor:
    nearest = torch.empty(len(descriptors), count, dtype=torch.long)
    for start in range(0, len(descriptors), 512):
        likeness = descriptors[start : start + 512] @ descriptors.T
        likeness.diagonal(start).fill_(-math.inf)
        nearest[start : start + 512] = likeness.topk(count).indices
    return nearest


def _correlation_peaks(views: Tensor, compared: Tensor) -> Tensor:
    """Each view's best correlation, over all shifts, with each view in its row of `compared`."""

    def spectra(rows: Tensor) -> Tensor:
        floats = views[rows].float()
        lengths = torch.linalg.vector_norm(floats, dim=(-2, -1), keepdim=True)
        result: Tensor = torch.fft.rfft2(floats.div_(lengths.clamp(min=1)))
        return result

    peaks = torch.empty(compared.shape)
    for rows in torch.arange(len(views)).split(4):
        products = spectra(compared[rows]).mul_(spectra(rows)[:, None].conj())
        peaks[rows] = torch.fft.irfft2(products).amax((-2, -1))
    return peaks
