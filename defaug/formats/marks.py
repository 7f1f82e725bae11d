"""From a photo's masks and shapes to its defects."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np
from pycocotools import mask as run_lengths

from defaug.defects import Array, Defect, Defects, Size, window_of
from defaug.errors import InputError
from defaug.formats.annotation import LINE_WIDTH
from defaug.formats.decode import SIDEWAYS
from defaug.formats.mask_pixels import read_mask
from defaug.formats.photo import Mask, Photo, Shape
from defaug.formats.runs import in_window
from defaug.hashing import digest
from defaug.runtime.cache import file_state

REVISION = 1


def read_defects(
    photo: Photo, size: Size, orientation: int, numbers: Mapping[str, int]
) -> Defects | None:
    """The defects on the upright photo of `size`. `None` if nobody annotated it."""
    painted: list[Defect] = []
    for mask in (masks := _masks(photo)):
        # Beside shapes, which have the classes, a mask gives only pixels.
        found = _painted(mask, photo.label, defaultdict(int) if photo.shapes else numbers)
        painted += _upright(found, size, orientation, photo, f"mask {mask.path.name}")
    if not photo.shapes:
        return Defects(size, painted) if masks or photo.shapes is not None else None
    canvas = photo.annotated_size or size
    _upright(Defects(canvas), size, orientation, photo, "annotation")
    try:
        drawn = Defects(canvas, [_drawn(s, canvas, numbers[s.label]) for s in photo.shapes])
    except ValueError as error:
        raise InputError(f"{photo.path}: in its annotation, {error}.") from None
    drawn = _upright(drawn, size, orientation, photo, "annotation")
    return _filled(drawn, Defects(size, painted).union()) if painted else drawn


def marks_key(photo: Photo) -> object:
    """Changes whenever the photo's defects could, given the same class numbers."""
    masks = _masks(photo)
    states = [file_state(path) for path in (photo.path, *(mask.path for mask in masks))]
    return digest(REVISION, photo.label, photo.shapes, photo.annotated_size, masks, states)


def _masks(photo: Photo) -> tuple[Mask, ...]:
    return photo.masks or (Mask(photo.mask),) if photo.mask else ()


def _painted(mask: Mask, own: str, numbers: Mapping[str, int]) -> Defects:
    ids, look = read_mask(mask.path)
    names = {(value.number, value.colour): value.label for value in mask.values}
    stated = (names.get((value.number, value.colour)) for value in look.values)
    labels = ["", *(own if name is None else name for name in stated)]
    found: list[Defect] = []
    for name in sorted(set(labels) - {""}):
        found += Defects.from_mask(numbers[name], np.array([n == name for n in labels])[ids])
    return Defects(ids.shape, found)


def _drawn(shape: Shape, size: Size, label: int) -> Defect:
    height, width = size
    across, down = (width, height) if shape.relative else (1, 1)
    left, top, right, bottom = shape.box
    if shape.relative:
        left, right = round(left * across, 6), round(right * across, 6)
        top, bottom = round(top * down, 6), round(bottom * down, 6)
    if right < 0 or bottom < 0 or left > width or top > height:
        raise ValueError(f"a box of '{shape.label}' lies outside the {width} × {height} pixels")
    (left, right), (top, bottom) = _within(left, right, width), _within(top, bottom, height)
    window = window_of(box := (left, top, right, bottom))
    if shape.runs:
        if shape.runs.is_frame and shape.runs.size != size:
            raise ValueError("a run-length mask is not the size of the photo")
        mask = in_window(shape.runs, window)
    elif shape.outlines:
        outlines = [np.reshape(o, (-1, 2)) * (across, down) - window[:2] for o in shape.outlines]
        mask = _inside(outlines, (window[3] - window[1], window[2] - window[0]), shape.is_line)
    else:
        return Defect(label, box)
    return Defect(label, box, mask if mask.any() else None)


def _within(start: float, end: float, length: int) -> tuple[float, float]:
    """Clipped to the photo. An edge of no length keeps a pixel."""
    start, end = max(start, 0), min(end, length)
    return (start, end) if start < end else (min(start, length - 1), min(start + 1, length))


def _inside(outlines: list[Array], size: Size, is_line: bool) -> Array:
    if not is_line:
        pieces = run_lengths.frPyObjects([outline.ravel().tolist() for outline in outlines], *size)
        filled: Array = run_lengths.decode(run_lengths.merge(pieces))
        if filled.any():
            return filled
    # A hairline polygon may pass between the pixels' centres.
    mask = np.zeros(size, np.uint8)
    points = [np.floor(outline).astype(np.int32) for outline in outlines]
    return cv2.polylines(mask, points, not is_line, (1,), LINE_WIDTH - 1 if is_line else 1)


def _filled(defects: Defects, marked: Array) -> Defects:
    """Where a photo has both boxes and a mask, each box takes the marked pixels in it."""

    def fill(defect: Defect) -> Defect:
        left, top, right, bottom = defect.window
        inside = marked[top:bottom, left:right]
        return (
            replace(defect, mask=inside.copy()) if defect.mask is None and inside.any() else defect
        )

    return Defects(defects.size, [fill(defect) for defect in defects])


def _upright(defects: Defects, size: Size, orientation: int, photo: Photo, what: str) -> Defects:
    """Marks count as drawn on the upright photo, unless only the stored one has their size."""
    if defects.size == tuple(size):
        return defects
    height, width = size
    if orientation not in SIDEWAYS or defects.size != (width, height):
        raise InputError(
            f"{photo.path}: is {width} × {height} pixels, but its {what} is "
            f"{defects.size[1]} × {defects.size[0]}."
        )
    across = [0, -1, width] if orientation in (6, 7) else [0, 1, 0]
    down = [-1, 0, height] if orientation in (7, 8) else [1, 0, 0]
    return defects.warped([across, down], size)
