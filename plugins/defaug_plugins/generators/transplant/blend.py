"""Put a warped graft on its site, at the photo's own scale and in its light."""

import math

import cv2
import numpy as np

from defaug import Canvas, Defect
from defaug_plugins.generators.transplant.fields import BLACK, Array, distance_from, grey, lighting
from defaug_plugins.generators.transplant.graft import Graft, taken, whole_pixels
from defaug_plugins.generators.transplant.place import Host, Site

LEAST_VISIBLE, MOST_HARMLESS = 0.55, 0.3
"""As shares of the contrast that the defect had in its donor."""


def blend(
    canvas: Canvas,
    graft: Graft,
    site: tuple[Host, Site],
    label: int,
    feather: float,
    strength: float,
    decoy: tuple[Canvas, Host, Site] | None = None,
) -> bool:
    """With `decoy`, that place's sound surface is blended in instead, and nothing is labelled."""
    (host, at), zoom = site, graft.zoom
    under = host.window(at.left, at.top, graft.size)
    source = decoy[1].window(decoy[2].left, decoy[2].top, graft.size) if decoy else graft.pixels
    distance = distance_from(graft.mask)
    known = (distance > 1.5) * np.exp(-distance / graft.reach) * graft.seen
    gain, light = lighting(source, under, known, graft.reach)
    change = grey(np.abs((source * gain + BLACK) * light - BLACK - under))
    # A gap in the part fits the backdrop perfectly, and would be no defect there.
    shown = np.average(change, weights=graft.mask) / max(graft.contrast, 1e-6)
    if shown > MOST_HARMLESS if decoy else shown < LEAST_VISIBLE:
        return False

    x, y, width, height = graft.bounds
    margin = 1 + math.ceil((feather + 1) / zoom)
    x, y, x_end, y_end = (
        max(0, x - margin),
        max(0, y - margin),
        x + width + margin,
        y + height + margin,
    )

    def enlarged(values: Array) -> Array:
        near = values[y:y_end, x:x_end]
        return cv2.resize(near, None, fx=zoom, fy=zoom).reshape(
            zoom * len(near), -1, *near.shape[2:]
        )

    def read(photo: Canvas, place: Site, size: tuple[int, ...]) -> Array:
        left, top = zoom * (place.left + x), zoom * (place.top + y)
        return photo.read((left, top, left + size[1], top + size[0]))

    assert graft.origins is not None
    detail = taken(
        graft.detail, enlarged(graft.origins * zoom + (zoom - 1) / 2), cv2.BORDER_REPLICATE
    )
    mask, pixels = whole_pixels(detail[..., -1]), detail[..., :-1]
    left, top = zoom * (at.left + x), zoom * (at.top + y)
    if decoy:
        pixels = read(decoy[0], decoy[2], mask.shape) / np.float32(decoy[1].exposure)
    elif defect := _labelled(graft, mask, label, left, top, canvas.size):
        canvas.defects.append(defect)
    else:
        return False
    opacity = (1 - (distance_from(mask) - 0.5) / np.float32(feather + 0.5)).clip(0, 1)
    opacity *= np.maximum(enlarged(graft.seen), mask) * np.float32(strength)
    scale, offset = light * gain * host.exposure, (light - 1) * BLACK * host.exposure
    new = pixels * enlarged(scale) + enlarged(offset) - read(canvas, at, mask.shape)
    canvas.change(left, top, new * opacity[..., None])
    return True


def _labelled(
    graft: Graft, mask: Array, label: int, left: int, top: int, size: tuple[int, int]
) -> Defect | None:
    inside = mask[max(0, -top) : max(0, size[0] - top), max(0, -left) : max(0, size[1] - left)]
    found = Defect.from_mask(label, inside, max(0, left), max(0, top)) if inside.size else None
    if found is None or not graft.is_box:
        return found
    box = (np.array(found.box) + graft.box_margin * np.array([-1, -1, 1, 1])).round()
    return Defect(label, tuple(box.clip(0, size[::-1] * 2)))
