"""The window in which one defect is drawn, and how it gets from there onto the photo."""

import math

import cv2
import numpy as np

from defaug import Defect
from defaug_plugins.generators.procedural.scene import Scene, Site
from defaug_plugins.generators.procedural.shapes import (
    Array,
    Rng,
    between,
    blurred,
    mean_of_channels,
    peak_of_channels,
    slopes,
)

CLEARANCE = 2
FAINTEST = 0.055
"""The least change that a defect must reach, even on a surface without grain."""


class Patch:
    """A square around a site, reduced if it is large.

    What is drawn becomes a gain and an offset, so the photo keeps its own grain at full size.
    """

    def __init__(self, scene: Scene, site: Site, length: float, finest: int, rng: Rng) -> None:
        self.scene, self.site, self.rng = scene, site, rng
        self.step = math.ceil(length / finest)
        self.length = length / self.step
        self.softness = max(0.35, scene.softness / self.step)
        self.side = 2 * math.ceil(0.62 * self.length + 3 * self.softness + 2)
        span = self.side * self.step
        self.left, self.top = int(site.x) - span // 2, int(site.y) - span // 2
        window = self.left, self.top, self.left + span, self.top + span
        self.pixels = scene.canvas.read(window, self.step)
        self.grey = mean_of_channels(self.pixels)
        self.level = float(np.median(self.around(self.grey, self.length / 6)))
        self.gain: Array = np.ones((self.side, self.side, 1), np.float32)
        self.offset: Array = np.zeros_like(self.gain)
        self.allowed = self.from_preview(scene.inside)
        self.is_exact = False
        """Set where a colour must stay as drawn, however faint."""

    def around(self, plane: Array, radius: float) -> Array:
        start = max(0, int(self.side / 2 - radius - 1))
        return plane[start : self.side - start, start : self.side - start]

    def from_preview(self, mask: Array) -> Array:
        across, down = self.step / self.scene.cell
        x, y = (np.array([self.left, self.top]) + self.step / 2) / self.scene.cell - 0.5
        matrix, size = np.array([[across, 0, x], [0, down, y]]), (self.side, self.side)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cover = cv2.warpAffine(
            np.float32(1) * mask, matrix, size, None, flags, cv2.BORDER_REPLICATE
        )
        return (2 * cover - 1).clip(0, 1)

    def contrast(self, dark: float, least: float = 0.25, most: float = 0.9) -> float:
        """An amount for `shade`. It is negative with the chance `dark`, if the surface has room."""
        if self.scene.product.is_two_tone:
            return -1 if self.level > 0.5 else 1
        chance = np.interp(self.level, [0.08, 0.3, 0.6, 0.85], [0, dark, dark, 1])
        amount, headroom = between(self.rng, least, most), (1 - self.level) / (0.4 + self.level)
        return -amount if self.rng.random() < chance else amount * min(1, headroom)

    def relief(self, height: Array) -> Array:
        """Up to 1 on the slopes that face the light, and down to -1 on the others."""
        across, down = slopes(height)
        lit = -across * math.cos(self.scene.light) - down * math.sin(self.scene.light)
        return np.asarray(lit / (abs(lit).max() + 1e-6))

    def tint(self, amount: float) -> Array:
        """A factor for each channel: mostly the browns of rust and oil, sometimes any hue."""
        if self.pixels.shape[2] == 1:
            return np.ones(1, np.float32)
        is_brown = self.rng.random() < 0.75
        hue = np.array([1, 0.1, -1]) if is_brown else self.rng.normal(0, 0.7, 3)
        return np.exp(hue * amount * self.rng.random()).astype(np.float32)

    def shade(self, amount: Array, tint: Array | None = None) -> None:
        """-1 takes all of the light. Positive amounts add some, on a black surface too."""
        amount = blurred(amount, self.softness)[..., None]
        more, less = np.maximum(amount, 0), np.minimum(amount, 0)
        if tint is not None:
            more, less = more * tint, np.maximum(1 + less, 0.06) ** (1 / tint) - 1
        factor = np.maximum(1 + less + 0.6 * more, 0.06)
        self.gain, self.offset = self.gain * factor, self.offset * factor + 0.3 * more

    def cover(self, alpha: Array, colour: Array) -> None:
        """Hide the surface under (h, w, channels) colours, with the sensor's noise."""
        alpha = blurred(alpha, self.softness)[..., None]
        noise = self.rng.standard_normal(alpha.shape, np.float32) * (self.scene.noise / self.step)
        colour = blurred(colour, self.softness).reshape(colour.shape)
        colour = colour + noise * np.sqrt(colour.clip(0, 1))
        self.gain, self.offset = self.gain * (1 - alpha), self.offset * (1 - alpha) + alpha * colour

    def bend(self, height: Array, most: float) -> None:
        """Shift what the surface reflects by up to `most` pixels, as its slopes would."""
        across, down = slopes(height)
        scale = most / (float(cv2.magnitude(across, down).max()) + 1e-6)
        rows, columns = np.indices(height.shape, np.float32)
        moved = cv2.remap(
            self.pixels,
            columns + scale * across,
            rows + scale * down,
            cv2.INTER_LINEAR,
            None,
            cv2.BORDER_REPLICATE,
        )
        self.offset = self.offset + self.gain * (np.atleast_3d(moved) - self.pixels)

    def apply(self, label: int, strength: float) -> bool:
        """Add it to the photo, unless it would be lost in the grain or touch another defect."""
        gain = (self.gain - 1) * self.allowed[..., None]
        offset = self.offset * self.allowed[..., None]
        if not (factor := self._factor(self.pixels * gain + offset, strength)):
            return False
        canvas, step = self.scene.canvas, self.step
        is_touched = peak_of_channels(abs(gain) + abs(offset)) * factor > 0.004
        x, y, width, height = cv2.boundingRect(is_touched.view(np.uint8))
        corner = np.array([self.left + x * step, self.top + y * step] * 2)
        whole = corner + np.array([0, 0, width, height]) * step
        left, top, right, bottom = window = tuple(whole.clip(0, canvas.size[::-1] * 2).tolist())
        if right <= left or bottom <= top or any(_near(window, d.window) for d in canvas.defects):
            return False

        def full_size(field: Array) -> Array:
            field = cv2.resize(
                field[y : y + height, x : x + width] * factor, None, fx=step, fy=step
            )
            x0, y0, x1, y1 = window - corner
            return np.atleast_3d(field[y0:y1, x0:x1])

        old = canvas.read((left, top, right, bottom))
        change = _clipped(old, old * full_size(gain) + full_size(offset))
        if self.scene.product.is_two_tone:
            change = np.where(abs(change) > 0.4, np.float32(1) * (change > 0) - old, 0)
        amount = peak_of_channels(abs(change))
        mask = amount > max(0.015, 0.25 * _typical(amount))
        defect = Defect.from_mask(label, mask, left, top)
        if defect is None or defect.area < 4 or amount.max() < 0.03:
            return False
        canvas.change(left, top, change)
        canvas.defects.append(defect)
        return True

    def _factor(self, change: Array, strength: float) -> float:
        """How much to scale the change by, so that it stands out from the grain; 0 if none does."""
        amount = peak_of_channels(abs(_clipped(self.pixels, change)))
        meant = peak_of_channels(abs(self.pixels * (self.gain - 1) + self.offset))
        # Mostly off the part or lost in a highlight, it would leave a meaningless sliver.
        is_sliver = amount.sum() < 0.3 * meant.sum() and not self.scene.product.is_two_tone
        if is_sliver or (reached := _typical(amount)) < 0.01:
            return 0
        if self.scene.product.is_two_tone:
            return 1 / reached
        is_marked = amount > 0.3 * reached
        detail = abs(self.grey - cv2.blur(self.grey, (11, 11)))
        grain = 1.5 * float(np.median(detail[cv2.blur(np.float32(1) * is_marked, (9, 9)) > 0.01]))
        # The eye pools over a shape, so a small one needs more contrast.
        needed = FAINTEST + grain * (3 + 14 / math.sqrt(is_marked.sum()))
        if self.is_exact:
            return float(reached >= needed)
        return 0 if needed > 2 * reached else strength * max(1, needed / reached)


def _typical(amount: Array) -> float:
    """The change in a defect's stronger pixels, whatever one glint does."""
    strong = amount[amount > 0.15 * amount.max()]
    return float(np.sort(strong)[len(strong) * 3 // 4]) if len(strong) else 0


def _clipped(old: Array, change: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(change, -0.95 * old), np.maximum(1 - old, 0)))


def _near(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return all(
        max(first[i], second[i]) < min(first[i + 2], second[i + 2]) + CLEARANCE for i in (0, 1)
    )
