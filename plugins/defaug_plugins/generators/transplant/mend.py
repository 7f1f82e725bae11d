"""What would lie under a defect on a sound part, and which pixels of a box are the defect."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from defaug_plugins.generators.transplant.fields import Array, blur, grey, relit
from defaug_plugins.generators.transplant.graft import Graft, surroundings, warped
from defaug_plugins.generators.transplant.place import Host
from defaug_plugins.generators.transplant.symmetry import Symmetry

SEARCHES = 96


def mended(
    graft: Graft, hosts: Sequence[Host], symmetry: Symmetry, rng: np.random.Generator
) -> Graft:
    """With the good surface that best continues its surroundings as `sound`.

    The first host is its own photo.
    """
    is_box = graft.is_box
    found, turned_by = [], [warped(graft, turn, 0, rng) for turn in symmetry.turns]
    weights = [_telling(turned, is_box) for turned in turned_by]
    for search in range(SEARCHES):
        is_own = search < len(symmetry.turns)
        host = hosts[0 if is_own else search % len(hosts)]
        way = search if is_own else int(rng.integers(len(turned_by)))
        turn, turned = symmetry.turns[way], turned_by[way]
        if site := host.find(turned, weights[way], 0, rng):
            found.append((site.misfit, turn, host.window(site.left, site.top, turned.size), turned))
    if not found:
        return replace(graft, sound=_filled(graft), misfit=1)
    misfit, turn, window, turned = min(found, key=lambda match: match[0])
    sound = warped(replace(turned, sound=window), turn.T, 0, rng).sound
    graft = replace(
        graft, sound=relit(sound, graft.pixels, surroundings(graft, 0) ** 3, graft.reach)
    )
    graft = replace(graft, misfit=misfit)
    graft = _within_box(graft) if is_box else graft
    # Around the defect, the donor itself shows what is sound.
    under = blur(cv2.dilate(graft.mask, np.ones((5, 5), np.uint8)), 1)[..., None]
    return replace(graft, sound=graft.pixels + under * (graft.sound - graft.pixels))


def _telling(graft: Graft, is_box: bool) -> Array:
    """A box has sound surface in it too, most likely near its sides."""
    weights = surroundings(graft, 0)
    if is_box:
        depth = cv2.distanceTransform(graft.mask.astype(np.uint8), cv2.DIST_L2, 3)
        weights = weights**6 + graft.mask * np.minimum(depth / 3, 1.3 - depth / depth.max()).clip(
            0.3, 1
        )
    return weights


def _filled(graft: Graft) -> Array:
    known = (graft.seen * (1 - graft.mask))[..., None] + np.float32(1e-6)
    around: Array = blur(graft.pixels * known, 2 * graft.reach) / blur(known, 2 * graft.reach)
    return np.where(graft.mask[..., None] > 0, around, graft.pixels)


def _within_box(graft: Graft) -> Graft:
    """Only the pixels that differ from the sound surface, if they stand out from the rest."""
    mine, sound, box = blur(grey(graft.pixels), 0.6), blur(grey(graft.sound), 0.6), graft.mask > 0
    near = np.ones((3, 3), np.uint8)
    # An edge may lie a pixel beside its twin without being a defect.
    beyond = np.maximum(mine - cv2.dilate(sound, near), cv2.erode(sound, near) - mine).clip(0)
    noise = float(np.quantile(beyond[box], 0.7))
    depth = cv2.distanceTransform(box.astype(np.uint8), cv2.DIST_L2, 3)
    evidence = blur(beyond * depth / depth.max(), 1)
    if (peak := float(beyond[box].max())) < 4 * noise + 0.02 or evidence.max() <= 0:
        return graft
    strong = ((beyond > 0.3 * peak) & box).astype(np.uint8)
    _, regions = cv2.connectedComponents(cv2.dilate(strong, near))
    weights = np.bincount(regions.ravel(), (evidence * strong).ravel())
    core = (weights >= 0.4 * weights.max())[regions] & (strong > 0)
    differs = (np.abs(mine - sound) > 0.25 * peak) & box
    mask = differs & (cv2.dilate(core.astype(np.uint8), near, iterations=2) > 0)
    if not mask.any():
        return graft
    inner, outer = (cv2.boundingRect(m.astype(np.uint8))[2:] for m in (mask, box))
    margin = float(np.mean(np.subtract(outer, inner))) / 2
    detail = graft.detail.copy()
    detail[..., -1] *= cv2.resize(mask.astype(np.float32), detail.shape[1::-1]) > 0.25
    return replace(
        graft, mask=mask.astype(np.float32), detail=detail, box_margin=margin * graft.zoom
    )
