"""Find photos of one part by their pixels, whichever way they are flipped or turned.

A part is told by its surface grain, as a finger by its print: outline and lighting are what
different parts in one fixture share. There are three kinds of match.

- A copy is far closer to its photo than the nearest other photos are.
- A repeat, as in a burst, has the same grain all over. Any number of photos may be repeats.
- A partial match, such as an overlapping crop, could also be a shared backdrop. So it must stand
  out from the photo's other partial matches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize, pad

from defaug.parts.names import Pair
from defaug.parts.thumbnail import GRAIN, OUTLINE, WIDE, Thumbnail, typical_side
from defaug.runtime.threads import in_threads

TURNS = 8
NEIGHBOURS, MOST_COPIES = 16, 32
STRANGERS = 5
MISSES = 4
COPY_RATIO = 0.25
STANDS_OUT, REPEATED, NEARLY_EQUAL = 0.2, 0.45, 0.25
CHANCE_RANGE = 0.25
FIRM = 0.92
CELL = 12
SMALL_HOLE, LARGE_HOLE = 0.025, 0.3


@dataclass(frozen=True)
class Likeness:
    copies: list[Pair]
    repeats: list[Pair]
    firm: list[Pair]
    """The repeats that are beyond doubt."""
    partial: list[Pair]
    nearest: list[Pair]
    """Each photo and the one that it resembles most, match or not."""
    near_misses: list[Pair]
    """Pairs that are no match, the most alike first."""


def compare(thumbnails: Sequence[Thumbnail], only_copies: bool = False) -> Likeness:
    grains, outlines = _views(thumbnails)
    copies = _copies(outlines, torch.tensor([math.prod(one.size) for one in thumbnails]))
    # Copies would crowd out a photo's other relatives, so one stands for them all.
    sets = DisjointSet(range(len(thumbnails)))
    for pair in copies:
        sets.merge(*pair)
    kept = sorted(min(members) for members in sets.subsets())
    found = (
        _matches(grains[kept], outlines[kept]) if len(kept) > 2 and not only_copies else [[]] * 5
    )
    return Likeness(copies, *([(kept[a], kept[b]) for a, b in pairs] for pairs in found))


def _views(thumbnails: Sequence[Thumbnail]) -> tuple[Tensor, Tensor]:
    side = typical_side(thumbnails)
    grains, outlines = zip(*in_threads(lambda one: one.views(side), thumbnails), strict=True)
    return torch.from_numpy(np.stack(grains)), torch.from_numpy(np.stack(outlines))


def _turned(views: Tensor, turn: int) -> Tensor:
    views = views.flip([axis for bit, axis in ((1, -1), (2, -2)) if turn & bit])
    return views.transpose(-2, -1) if turn & 4 else views


def _all_turns(views: Tensor) -> Tensor:
    return torch.stack([_turned(views, turn) for turn in range(TURNS)], 1)


def _unturned(views: Tensor) -> Tensor:
    """A square view as a vector that no flip or quarter turn changes."""
    half = (views.shape[-1] + 1) // 2
    rows, columns = torch.triu_indices(half, half)
    orbits = (_all_turns(chunk)[..., rows, columns].sort(1).values for chunk in views.split(256))
    return torch.cat(list(orbits)).flatten(1)


def _unit(views: Tensor) -> Tensor:
    flat = views.flatten(1).float()
    return normalize(flat - flat.mean(1, keepdim=True)).view(views.shape)


def _nearest(descriptors: Tensor, count: int) -> Tensor:
    nearest = torch.empty(len(descriptors), count, dtype=torch.long)
    for start in range(0, len(descriptors), 512):
        likeness = descriptors[start : start + 512] @ descriptors.T
        likeness.diagonal(start).fill_(-math.inf)
        nearest[start : start + 512] = likeness.topk(count).indices
    return nearest


def _copies(outlines: Tensor, areas: Tensor) -> list[Pair]:
    """Judged by the cell that differs most, or one backdrop would make two parts copies."""
    if len(outlines) < 2:
        return []
    units, contrasts = _unit(outlines), outlines.std((1, 2))
    others = _nearest(_unit(_unturned(avg_pool2d(units, 2))), min(MOST_COPIES, len(units) - 1))
    distances, is_turned = torch.empty(others.shape), torch.empty(others.shape, dtype=torch.bool)
    for rows in torch.arange(len(units)).split(128):
        turns, theirs = _all_turns(units[rows]), units[others[rows]]
        best = (theirs.flatten(2) @ turns.flatten(2).mT).argmax(2)
        is_turned[rows] = best > 0
        errors = (theirs - turns[torch.arange(len(rows))[:, None], best]).square()
        distances[rows] = OUTLINE * avg_pool2d(errors, 4).amax((2, 3)).sqrt()
    # A JPEG's errors, in grey levels, average out as a photo shrinks to its outline.
    resaved = (0.5 + 8 * (OUTLINE**2 / areas).clamp(max=1).sqrt()) / contrasts.clamp(min=1e-3)
    usual = distances.sort(1).values[:, min(TURNS + 2, others.shape[1] - 1)]
    # A dozen near-equal photos may be one fixture, but a fixture is not also shown turned.
    is_augmented = (is_turned & (distances < resaved[:, None])).any(1)
    usual = torch.where(is_augmented, distances.amax(1), usual)
    if len(units) <= TURNS:
        usual = torch.ones_like(usual)
    allowed = torch.minimum(
        0.04 + torch.maximum(resaved[:, None], resaved[others]),
        COPY_RATIO * torch.minimum(usual[:, None], usual[others]),
    )
    return _pairs(distances < allowed, others)


def _pairs(found: Tensor, others: Tensor) -> list[Pair]:
    return [(row, int(others[row, place])) for row, place in found.nonzero().tolist()]


def _middle(wide: Tensor) -> Tensor:
    margin = (WIDE - GRAIN) // 2
    return wide[..., margin:-margin, margin:-margin]


def _matches(wide: Tensor, outlines: Tensor) -> list[list[Pair]]:
    count = len(wide)
    spectra, shapes = _descriptors(_middle(wide), outlines)
    joint = torch.cat([_unturned(spectra), _unturned(shapes)], dim=1)
    others = _nearest(normalize(joint - joint.mean(0)), min(NEIGHBOURS, count - 1))
    peaks, holes = torch.empty(others.shape), torch.empty(others.shape)
    strides = torch.linspace(1, count - 1, STRANGERS + 2)[1:-1].round().long()
    strangers, luck = (
        (torch.arange(count)[:, None] + strides) % count,
        torch.empty(count, STRANGERS),
    )
    for rows in torch.arange(count).split(4):
        turns = torch.add(
            *(
                views[others[rows]].flatten(2) @ _all_turns(views[rows]).flatten(2).mT
                for views in (spectra, shapes)
            )
        )
        turns[..., 0] += 0.1  # in doubt, as it lies
        # Most neighbours need the same few turns, and strangers none.
        ways = pad(turns.argmax(2), (0, STRANGERS)) + TURNS * rows[:, None]
        needed, places = ways.flatten().unique(return_inverse=True)
        mine = torch.stack([_turned(wide[n // TURNS], n % TURNS) for n in needed.tolist()])
        theirs = wide.index_select(0, torch.cat([others[rows], strangers[rows]], 1).flatten())
        found = (values.view(len(rows), -1) for values in _agreement(mine, places, theirs))
        (peaks[rows], luck[rows]), (holes[rows], _) = (
            v.split([others.shape[1], STRANGERS], 1) for v in found
        )

    def of_either(values: Tensor) -> Tensor:
        return torch.maximum(values[:, None], values[others])

    # A stranger may be a frame of the same burst, so what most photos find sets the bounds.
    chance, least = luck.median(1).values, luck.kthvalue(2).values.quantile(0.75)
    common = chance.quantile(0.75).clamp(max=least + CHANCE_RANGE)
    chance = chance.clamp(common, common + CHANCE_RANGE)
    is_whole, base = holes < SMALL_HOLE, of_either(chance)
    repeat = is_whole & (peaks > torch.minimum(base + REPEATED, 1 - NEARLY_EQUAL * (1 - base)))
    ranked = peaks.masked_fill(repeat, 0).sort(1, descending=True).values
    third, seventh = (ranked[:, min(rank, others.shape[1] - 1)].maximum(chance) for rank in (2, 6))
    usual = torch.where(is_whole, of_either(seventh), of_either(third))
    partial = ~repeat & (holes < LARGE_HOLE) & (peaks > usual + STANDS_OUT)
    best = peaks == peaks.amax(1, keepdim=True)
    misses, places = torch.cat([peaks.masked_fill(repeat | partial, 0), luck], 1).topk(MISSES)
    missed = _pairs(misses > -1, torch.cat([others, strangers], 1).gather(1, places))
    in_order = [missed[place] for place in misses.flatten().argsort(descending=True, stable=True)]
    return [
        *(_pairs(found, others) for found in (repeat, repeat & (peaks > FIRM), partial, best)),
        in_order,
    ]


def _descriptors(grains: Tensor, outlines: Tensor) -> tuple[Tensor, Tensor]:
    """Square views that hardly change with a shift: the grain's spectrum, and a coarse outline."""
    taper = torch.hann_window(GRAIN, periodic=False)
    band = torch.arange(-(GRAIN // 5), GRAIN // 5 + 1)
    spectra = torch.cat(
        [
            _unit(torch.fft.fft2(chunk * taper * taper[:, None])[:, band][..., band].abs().sqrt())
            for chunk in grains.split(32)
        ]
    )
    shapes = _unit(avg_pool2d(outlines.float(), OUTLINE // 8))

    def own(views: Tensor) -> Tensor:
        return _unit(views - _all_turns(views.mean(0, keepdim=True)).mean(1))

    return own(spectra), 0.7 * own(shapes)


def _spectra(wide: Tensor) -> Tensor:
    floats = _middle(wide).float()
    lengths = torch.linalg.vector_norm(floats, dim=(-2, -1), keepdim=True)
    result: Tensor = torch.fft.rfft2(floats.div_(lengths.clamp(min=1)))
    return result


def _agreement(views: Tensor, chosen: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Each of `second` beside its `chosen` view: the best correlation over all shifts, and at
    that shift the share of the surface that disagrees."""
    products = _spectra(second).mul_(_spectra(views).conj_physical().index_select(0, chosen))
    peaks, places = torch.fft.irfft2(products).flatten(1).max(1)
    holes, close = torch.zeros(len(second)), peaks > STANDS_OUT
    if not close.any():
        return peaks, holes
    first, second, places = views[chosen[close]].float(), second[close].float(), places[close]
    shifts = (torch.stack([places // GRAIN, places % GRAIN], 1) + GRAIN // 2) % GRAIN - GRAIN // 2
    padded = pad(second, [GRAIN // 2] * 4)
    windows = padded.unfold(1, WIDE, 1).unfold(2, WIDE, 1)
    second = windows[torch.arange(len(second)), *(shifts + GRAIN // 2).T]
    shared, mine, theirs = (
        avg_pool2d(planes, CELL).flatten(1) for planes in (first * second, first**2, second**2)
    )
    energy = torch.minimum(mine, theirs)
    textured = energy > 0.3 * energy.masked_fill(energy == 0, math.nan).nanquantile(
        0.9, dim=1, keepdim=True
    )
    local = (shared / (mine * theirs).sqrt().clamp(min=1e-6)).masked_fill(~textured, math.nan)
    best = local.nanquantile(0.85, dim=1, keepdim=True)
    share = (local < best - 0.55).sum(1) / textured.sum(1).clamp(min=1)
    # Where the rest is as good as equal, a hole is no matter of light or angle: it is another part.
    holes[close] = torch.where((best[:, 0] > FIRM) & (share > 3 * SMALL_HOLE), 1, share)
    return peaks, holes
