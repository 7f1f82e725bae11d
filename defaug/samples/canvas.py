"""A photo that a generator edits in place, a window at a time. This needs no torch."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from defaug.defects import Array, Defect, Defects, Size

Window = tuple[int, int, int, int]
"""Left, top, right and bottom, as in a box."""
_GREY = np.array([77, 150, 29], np.float32) / 256


@dataclass
class Canvas:
    """Whatever the photo's type and channels, a generator sees floats, with its own channels."""

    pixels: Array
    """(H, W, 1 or 3) integers or floats."""
    white: float
    channels: int
    defects: list[Defect] = field(default_factory=list)
    """Those already there, which an edit keeps clear of. It appends its own."""
    made_from: list[str] = field(default_factory=list)
    """An edit appends the ids of the photos that it took pixels from."""

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def all_defects(self) -> Defects:
        return Defects(self.size, self.defects)

    def read(self, window: Window | None = None, step: int = 1) -> Array:
        """(h, w, channels) floats in [0, 1], each the mean of `step` × `step` pixels.

        Past the photo's edge, its border repeats.
        """
        height, width = self.size
        left, top, right, bottom = window or (0, 0, width, height)
        x, y = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        x_end, y_end = max(min(right, width), x + 1), max(min(bottom, height), y + 1)
        seen = self.pixels[y:y_end, x:x_end]
        columns, rows = max(1, (right - left) // step), max(1, (bottom - top) // step)
        if seen.shape[:2] != (bottom - top, right - left) or min(seen.shape[:2]) < step:
            margins = y - top, bottom + step - y_end, x - left, right + step - x_end
            above, below, before, after = (max(0, margin) for margin in margins)
            seen = cv2.copyMakeBorder(seen, above, below, before, after, cv2.BORDER_REPLICATE)
        seen = seen[: rows * step, : columns * step]
        if step > 1:
            seen = cv2.resize(seen, (columns, rows), interpolation=cv2.INTER_AREA)
        floats = np.multiply(seen.reshape(rows, columns, -1), 1 / self.white, dtype=np.float32)
        return _with_channels(floats, self.channels)

    def change(self, left: int, top: int, difference: Array) -> None:
        """Add (h, w, 1 or channels) floats at a corner. What falls outside the photo is dropped."""
        seen = difference[max(0, -top) :, max(0, -left) :]
        place = self.pixels[max(0, top) :, max(0, left) :][: len(seen), : seen.shape[1]]
        seen = _with_channels(seen[: len(place), : place.shape[1]], place.shape[2])
        # What was above white stays so, or a pixel that is not changed would be.
        new = (place + seen * np.float32(self.white)).clip(0, np.maximum(place, self.white))
        place[:] = new if place.dtype.kind == "f" else np.rint(new)


def _with_channels(floats: Array, channels: int) -> Array:
    if floats.shape[2] == channels:
        return floats
    return floats.repeat(3, axis=2) if channels == 3 else (floats @ _GREY)[..., None]
