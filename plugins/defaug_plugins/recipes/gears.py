"""Rendered gear faces, so that `quickstart` needs no data and no download."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]

SIZE = 128
PER_CLASS = 24
SUPERSAMPLING = 3
TEETH = 10
# Radii, in a gear's own units: its teeth end at 1.
ROOT, HUB, BORE = 0.76, 0.28, 0.18
GROUND, METAL = 0.08, 0.7

README = """\
These gear faces are rendered by defaug. They are not photographs.

They let the quickstart recipe run without data. Their defects are easy to see, so scores on them
say nothing about real parts. Beside each image, a *_mask.png is white on the defect.
"""


@dataclass(frozen=True)
class _Pose:
    """Where a gear lies in the image. Its points are complex numbers, in its own units."""

    centre: complex
    unit: complex
    """Scale and rotation: where the gear's point 1 lies, in pixels from the centre."""

    def cover(self, *outlines: Array) -> Array:
        """How much of each pixel lies within the outlines. One inside another is a hole."""
        canvas = np.zeros((SIZE * SUPERSAMPLING,) * 2, np.uint8)
        placed = [SUPERSAMPLING * (self.centre + self.unit * outline) for outline in outlines]
        cv2.fillPoly(canvas, [np.c_[z.real, z.imag].astype(np.int32) for z in placed], 255)
        return cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA) / np.float32(255)


def _ring(radius: float | Array, points: int = 90) -> Array:
    return radius * np.exp(2j * np.pi * np.arange(points) / points)


def _teeth() -> Array:
    wave = np.cos(2 * np.pi * TEETH * np.arange(600) / 600)
    return _ring(np.interp(wave, (-0.5, 0.55), (ROOT, 1)), len(wave))


def _direction(rng: Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def _blob(rng: Generator, radius: float, lobes: int) -> Array:
    """An uneven round outline."""
    waves = sum((_direction(rng) * _ring(1) ** n).real for n in range(2, 2 + lobes))
    return _ring(radius * (1 + 0.07 * waves))


def _stain(rng: Generator) -> list[Array]:
    return [(0.52 + _blob(rng, rng.uniform(0.2, 0.25), 3)) * _direction(rng)]


def _scratch(rng: Generator) -> list[Array]:
    along = np.linspace(-1, 1, 21)
    line = rng.uniform(0.39, 0.47) + rng.uniform(-0.06, 0.04) * along**2 + 0.58j * along
    half_width = rng.uniform(0.04, 0.05) * (1 - along**6)
    return [np.r_[line + half_width, (line - half_width)[::-1]] * _direction(rng)]


def _circle(rng: Generator) -> list[Array]:
    radius, half_width = rng.uniform(0.48, 0.58), rng.uniform(0.03, 0.04)
    return [_ring(radius + half_width), _ring(radius - half_width)]


def _breakage(rng: Generator) -> list[Array]:
    """A bite that is centred on a gap, so that it takes the teeth on both sides."""
    gap = np.exp(2j * np.pi * (rng.integers(TEETH) + 0.5) / TEETH)
    return [(0.98 + _blob(rng, rng.uniform(0.46, 0.52), 2)) * gap]


# Each class's outlines, and the share of light that the metal keeps there. None: it is gone.
_DEFECTS: dict[str, tuple[Callable[[Generator], list[Array]], float | None]] = {
    "normal": (lambda rng: [], 1),
    "stain": (_stain, 0.35),
    "scratch": (_scratch, 0.2),
    "circle": (_circle, 0.3),
    "breakage": (_breakage, None),
}


def _blur(plane: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def _render(name: str, rng: Generator) -> tuple[Array, Array]:
    """One face and its mask, both in [0, 1]."""
    centre = SIZE * complex(*rng.uniform(0.48, 0.52, 2))
    pose = _Pose(centre, SIZE * rng.uniform(0.42, 0.46) * _direction(rng))
    outlines, shade = _DEFECTS[name]
    metal = pose.cover(_teeth(), _ring(BORE))
    defect = np.minimum(pose.cover(*outlines(rng)), metal)
    if shade is None:
        metal, surface = metal - defect, np.ones_like(metal)
    else:
        surface = 1 - (1 - shade) * _blur(defect, 0.5)

    light = _direction(rng)
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    slope_y, slope_x = np.gradient(_blur(metal + 0.4 * pose.cover(_ring(HUB)), 1.2))
    # The side nearer the lamp is brighter, and so are the edges that face it.
    lit = 1 + light.real * (0.12 * x - 0.8 * slope_x) + light.imag * (0.12 * y - 0.8 * slope_y)
    grain = _blur(rng.standard_normal((SIZE, SIZE), np.float32), 0.8)
    face = METAL * surface * lit * (1 + 0.12 * grain)
    return rng.uniform(0.88, 1.12) * (GROUND + metal * (face - GROUND)), defect > 0.5


def render_gears(folder: Path) -> None:
    """Write a folder for each class, with a mask beside each image. Every call writes the same."""
    for label, name in enumerate(_DEFECTS):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for n in range(PER_CLASS):
            planes = _render(name, np.random.default_rng([label, n]))
            for plane, suffix in zip(planes, ("", "_mask"), strict=True):
                png = cv2.imencode(".png", np.rint(255.0 * plane.clip(0, 1)).astype(np.uint8))[1]
                (folder / name / f"rendered_{name}_{n:02}{suffix}.png").write_bytes(png.tobytes())
    (folder / "README.txt").write_text(README, encoding="utf-8")
