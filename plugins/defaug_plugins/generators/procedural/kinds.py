"""How each kind of defect looks."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from defaug_plugins.generators.procedural.options import Kind
from defaug_plugins.generators.procedural.patch import Patch
from defaug_plugins.generators.procedural.shapes import (
    Array,
    Rng,
    between,
    blurred,
    clouds,
    facets,
    filled,
    outline,
    path,
    ribbon,
)


def scratch(patch: Patch, rng: Rng) -> None:
    line = _centred(path(rng, patch.length, rng.uniform(0, 7), between(rng, 0.03, 0.7), 0.015))
    width = max(0.7, patch.length * between(rng, 0.008, 0.045))
    grooves = [ribbon(rng, line, width, 0.2)]
    for _ in range(rng.choice([0, 0, 1, 2, 6])):
        start, end = (rng.uniform([0, 0.6], [0.4, 1]) * len(line)).astype(int)
        beside = line[start : end + 1] + complex(*rng.normal(0, 1 + 0.035 * patch.length, 2))
        grooves.append(ribbon(rng, beside, width * rng.uniform(0.1, 0.7), 0.3))
    pressure = (0.85 + 0.3 * clouds(rng, patch.side, patch.length / 5, 0.9)).clip(0.1, 1.2)
    depth, amount = filled(patch.side, grooves) * pressure, patch.contrast(0.5, 0.3)
    patch.shade(amount * depth + abs(amount) * 0.4 * patch.relief(-blurred(depth, 0.7)))


def crack(patch: Patch, rng: Rng) -> None:
    jag, width = rng.uniform(0.1, 0.45), max(0.9, patch.length * between(rng, 0.008, 0.05))
    trunk = _centred(path(rng, 1.05 * patch.length, angle := rng.uniform(0, 7), 0.5, jag))
    gaps = [ribbon(rng, trunk, width, 0.4)]
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        fork = trunk[int(len(trunk) * rng.uniform(0.25, 0.7))]
        heading = angle + rng.choice([-1, 1]) * rng.uniform(0.4, 1.1)
        branch = fork + path(rng, patch.length * rng.uniform(0.1, 0.35), heading, 0.5, jag)
        gaps.append(ribbon(rng, branch, 0.6 * width, 0.4, blunt=True))
    for spall in rng.choice(trunk[1:-1], rng.integers(4)):
        gaps.append(spall + outline(rng, width * rng.uniform(1.5, 3.5), 1))
    gap, amount = filled(patch.side, gaps), patch.contrast(0.95, 0.4)
    depth = gap * (0.9 + 0.2 * clouds(rng, patch.side, patch.length / 6, 0.9))
    lips = blurred(gap, 0.6 + width / 2)
    patch.shade(
        amount * (depth + 0.3 * rng.random() * lips) + 0.2 * rng.random() * patch.relief(-lips)
    )


def pit(patch: Patch, rng: Rng) -> None:
    size, holes = patch.length, [outline(rng, patch.length, rng.uniform(0.2, 1))]
    if patch.length > 14 and rng.random() < 0.55:
        size *= between(rng, 0.12, 0.55)
        spots = outline(rng, 0.9 * patch.length, 1)[rng.integers(64, size=rng.integers(4, 22))]
        holes = [at * rng.random() + outline(rng, size * between(rng, 0.2, 1), 0.8) for at in spots]
    hole, amount = filled(patch.side, holes), patch.contrast(0.9, 0.4)
    floor = clouds(rng, patch.side, max(2, size / 4), 0.8)
    bowl = blurred(hole, 0.5 + size / 20)
    if size > 16:
        hole = _crumbled(bowl, floor)
        patch.cover(0.7 * hole, cv2.blur(patch.pixels, (15, 15)).reshape(patch.pixels.shape))
    # Light reaches the floor of a wide pit, but not the foot of its walls.
    gloom = hole * (1 - rng.uniform(0, 0.7) * bowl**3 * (size > 16))
    patch.shade(amount * gloom * (1 + rng.uniform(0.1, 0.25) * floor), patch.tint(0.15))
    patch.shade(rng.uniform(0.1, 0.4) * (patch.relief(-bowl) + hole * patch.relief(floor)))


def stain(patch: Patch, rng: Rng) -> None:
    body = filled(patch.side, [outline(rng, 0.9 * patch.length, rng.uniform(0.4, 1))])
    body = blurred(body, 0.5 + patch.length / 16)
    seep = body * (1 + between(rng, 0.12, 0.7) * clouds(rng, patch.side, patch.length / 4, 0.7))
    wet = ((seep - 0.3) / between(rng, 0.06, 0.8)).clip(0, 1)
    density = wet * (
        0.85 + rng.uniform(0.08, 0.25) * clouds(rng, patch.side, patch.length / 2, 0.7)
    )
    if rng.random() < 0.3:  # A drop that dries leaves most of its dirt at its rim.
        density = 0.6 * density + (wet - blurred(wet, 1 + patch.length / 40)).clip(0, 1) * 1.5
    elif rng.random() < 0.35:  # A film hides the grain.
        patch.cover(0.8 * wet, np.atleast_3d(blurred(patch.pixels, 1 + patch.length / 20)))
    patch.shade(patch.contrast(0.85, 0.2, 0.7) * density, patch.tint(0.5))


def dent(patch: Patch, rng: Rng) -> None:
    shape = outline(rng, 0.85 * patch.length, rng.uniform(0.2, 0.7))
    crease = ribbon(rng, np.linspace(shape[0], shape[32], 12) * 0.7, patch.length / 7, 0.2)
    depth = (
        blurred(filled(patch.side, [shape * 0.8]), 0.5 + patch.length * between(rng, 0.04, 0.1))
        ** 2
    )
    depth += rng.uniform(0, 0.5) * blurred(filled(patch.side, [crease]), 0.5 + patch.length / 35)
    depth *= 1 + 0.04 * clouds(rng, patch.side, patch.length / 3)
    amount = patch.contrast(1, 0.3, 0.7)
    patch.bend(depth, patch.length * rng.uniform(0.03, 0.1))
    patch.shade(abs(amount) * 0.7 * patch.relief(-depth) + 0.25 * amount * depth)


def chip(patch: Patch, rng: Rng) -> None:
    site, scene = patch.site, patch.scene
    radius = 3 * scene.cell.max() / patch.step
    near = patch.around(patch.pixels, radius).reshape(-1, patch.pixels.shape[2])
    ranked = near[np.argsort(site.rise * near.sum(1))]
    share = max(1, len(ranked) // 5)
    own, beyond = ranked[:share].mean(0), ranked[-share:].mean(0)
    is_behind = patch.around(patch.from_preview(scene.reach), 2 * radius) < 0.5
    if site.is_outer and is_behind.any():
        beyond = np.median(patch.around(patch.pixels, 2 * radius)[is_behind], axis=0)
    gap = float((beyond - own).mean())
    shape = outline(rng, 1.15 * patch.length, rng.uniform(0.4, 0.9), site.along)
    bite = filled(patch.side, [shape[:: rng.choice([1, 3, 5])]])
    bite = _crumbled(blurred(bite, 0.5 + patch.length / 60), clouds(rng, patch.side, 6))
    if scene.product.is_two_tone or (site.is_outer and rng.random() < 0.5):
        # The preview's outline is coarse, so the last pixels are told by their tone.
        patch.allowed = patch.from_preview(scene.reach) * (abs(patch.grey - beyond.mean()) > 0.02)
        patch.is_exact = True
        patch.cover(bite, np.tile(beyond, (patch.side, patch.side, 1)))
        return
    if site.is_outer:
        is_own = (4 * (beyond.mean() - patch.grey) * site.rise / (abs(gap) + 0.01) - 1).clip(0, 1)
        patch.allowed = np.maximum(patch.allowed, is_own * patch.from_preview(scene.reach))
    else:
        # A flake comes off one side of an edge.
        one_side = np.array([-1, 1, 1 + 1j, -1 + 1j]) * np.exp(1j * site.along) * site.rise
        bite *= filled(patch.side, [one_side * patch.side])
    faces = facets(rng, patch.side, patch.length * between(rng, 0.06, 0.25))
    rough = clouds(rng, patch.side, max(2, patch.length / 5), 0.9)
    texture = rng.uniform(0.1, 0.4) * faces + rng.uniform(0.08, 0.2) * rough
    patch.cover(0.8 * bite, _matter(patch, bite, patch.contrast(0.75, 0.25, 0.7), texture, 0.05))
    glints = (faces + 0.6 * rough - 1.4).clip(0, 1.5) * rng.random() * (1 - patch.level) ** 2
    patch.shade(bite * glints + 0.3 * patch.relief(-blurred(bite, 0.8)))


def foreign(patch: Patch, rng: Rng) -> None:
    rng.choice(np.array([_fibre, _crumb, _crumb, _droplet]))(patch, rng)


def _fibre(patch: Patch, rng: Rng) -> None:
    line = _centred(path(rng, 1.5 * patch.length, rng.uniform(0, 7), rng.uniform(1.5, 4.5), 0.1))
    line *= patch.length / 2 / abs(line).max()
    width = max(0.6, patch.length * between(rng, 0.01, 0.04))
    _lay(patch, filled(patch.side, [ribbon(rng, line, width, 0.08)]), width, 0.1, rng)


def _crumb(patch: Patch, rng: Rng) -> None:
    """With few corners it is a flake."""
    bits = [outline(rng, 0.85 * patch.length, rng.uniform(0.6, 1))[:: rng.choice([1, 1, 7])]]
    for at in rng.choice(bits[0], rng.integers(4)):
        bits.append(at * 1.2 + outline(rng, patch.length * rng.uniform(0.04, 0.15), 1))
    _lay(patch, filled(patch.side, bits), 0.5 + patch.length / 25, rng.uniform(0.1, 0.3), rng)


def _droplet(patch: Patch, rng: Rng) -> None:
    drop = filled(patch.side, [outline(rng, 0.9 * patch.length, rng.uniform(0, 0.35))])
    dome, amount = blurred(drop, 0.5 + patch.length / 10), patch.contrast(1, 0.35, 0.8)
    # It gathers the light on its far side, and glints on its near one.
    patch.shade(drop * (amount * (1.7 - 1.5 * dome) - 0.3 * patch.relief(dome)), patch.tint(0.3))
    glint = outline(rng, patch.length / 9, 0.3) + np.exp(1j * patch.scene.light) * patch.length / 6
    patch.shade(
        blurred(filled(patch.side, [glint]), 0.3 + patch.length / 50) * rng.uniform(0.3, 1.2)
    )


def _lay(patch: Patch, body: Array, height: float, mottle: float, rng: Rng) -> None:
    """Put something opaque on the surface, with its shadow."""
    away = -height * np.exp(1j * patch.scene.light)
    shift = np.array([[1, 0, away.real], [0, 1, away.imag]])
    shadow = blurred(cv2.warpAffine(body, shift, body.shape), 0.4 + 0.6 * height)
    patch.shade(-rng.uniform(0.15, 0.45) * shadow)
    lumps = clouds(rng, patch.side, max(2, patch.length / 4), 0.7)
    form = patch.relief(blurred(body, 0.5 + height) * (1 + 0.25 * lumps))
    texture = 0.6 * form + mottle * lumps
    patch.cover(0.92 * body, _matter(patch, body, patch.contrast(0.7, 0.45), texture, 0.3))


def _matter(patch: Patch, body: Array, amount: float, texture: Array, hue: float) -> Array:
    """The colours of another surface, in the light that falls on this one."""
    under = np.array(cv2.mean(patch.pixels, np.uint8(1) * (body * patch.allowed > 0.3)), np.float32)
    under = under[: patch.pixels.shape[2]]
    colour = (under * (1 + min(amount, 0.4 * amount)) + 0.2 * max(amount, 0)) * patch.tint(hue)
    light = (cv2.blur(patch.grey, (patch.side // 4 + 1,) * 2) + 0.1) / (under.mean() + 0.1)
    return np.asarray((np.exp(texture) * np.sqrt(light.clip(0.5, 1.5)))[..., None] * colour)


def _crumbled(soft: Array, texture: Array) -> Array:
    return np.asarray((8 * soft * (1 + 0.3 * texture.clip(-1.5, 1.5)) - 3).clip(0, 1))


def _centred(points: Array) -> Array:
    middle = points.real.min() + points.real.max(), points.imag.min() + points.imag.max()
    return points - complex(*middle) / 2


class Painter(NamedTuple):
    draw: Callable[[Patch, Rng], None]
    sizes: tuple[float, float]
    """Its stretch of the range of sizes, from 0 to 1 on a logarithmic scale."""
    finest: int
    """The length in pixels above which it is drawn at a reduced scale."""


PAINTERS: dict[Kind, Painter] = {
    "scratch": Painter(scratch, (0.55, 1), 256),
    "crack": Painter(crack, (0.5, 1), 256),
    "pit": Painter(pit, (0, 0.85), 160),
    "stain": Painter(stain, (0.25, 1), 128),
    "dent": Painter(dent, (0.25, 0.85), 128),
    "chip": Painter(chip, (0.3, 1), 192),
    "foreign": Painter(foreign, (0.1, 0.9), 160),
}
