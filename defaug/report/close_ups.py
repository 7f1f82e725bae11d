"""Each labelled synthetic defect, large enough to judge, beside the photos that it came from."""

from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest

import cv2
import numpy as np

from defaug.defects import Array, Defect, Defects
from defaug.report.galleries import Card, Gallery, within
from defaug.report.pages import data_uri
from defaug.samples.images import Images
from defaug.samples.pixels import to_unit
from defaug.samples.sample import Sample

SIDE, LEAST_SHOWN = 168, 56
OUTLINE = (255, 40, 40)


def close_ups(images: Images, names: Mapping[Sample, str], budget: int) -> Gallery:
    """Classes take turns."""
    real = {min(row.sources): row for row in images.of_origin("real").rows}
    made = [row for row in images.rows if has_close_up(row)]

    def card(row: Sample) -> Card:
        sources = [real[identity] for identity in row.made_from if identity in real]
        new = _of_class(row, row.label)[-1]
        panels = [_close_up(images, row, new), _whole(images, row)]
        if sources and (theirs := _of_class(sources[0], row.label)):
            alike = min(theirs, key=lambda item: abs(np.log(item.area / new.area)))
            panels.insert(1, _close_up(images, sources[0], alike))
        panels += [_whole(images, source) for source in sources[-1:]]
        roles = ("donor", "host") if len(sources) > 1 else ("from",)
        files = (
            f"{role} {'/'.join(s.photo.path.parts[-2:])}"
            for role, s in zip(roles, sources, strict=False)
            if s.photo
        )
        strip = np.hstack(
            [np.pad(p, ((0, 0), (0, 3), (0, 0)), constant_values=255) for p in panels]
        )
        caption = "; ".join([names[row].partition("/")[2], *files])
        return Card(
            data_uri(strip.transpose(2, 0, 1), 5 * SIDE), images.classes[row.label], caption
        )

    def cards_of(label: int) -> Iterator[Card]:
        return (card(row) for row in made if row.label == label)

    turns = zip_longest(*map(cards_of, range(len(images.classes))))
    return within(budget, len(made), filter(None, chain.from_iterable(turns)))


def has_close_up(row: Sample) -> bool:
    is_new = row.origin == "generated" or (row.origin == "transformed" and row.made_from)
    return bool(is_new and row.defect_share and _of_class(row, row.label))


def _of_class(row: Sample, label: int) -> list[Defect]:
    return [item for item in row.defects() or () if item.label == label and item.area]


def _close_up(images: Images, row: Sample, defect: Defect) -> Array:
    left, top, right, bottom = defect.window
    side = max(LEAST_SHOWN, round(1.7 * max(right - left, bottom - top)))
    height, width = (min(side, length) for length in row.size)
    y = min(max(0, (top + bottom - height) // 2), row.size[0] - height)
    x = min(max(0, (left + right - width) // 2), row.size[1] - width)
    marks = Defects(row.size, [defect]).cropped(y, x, y + height, x + width)
    return _panel(images, row.pixels.at()[:, y : y + height, x : x + width], marks)


def _whole(images: Images, row: Sample) -> Array:
    return _panel(
        images, row.pixels.at(), (row.defects() or Defects(row.size)).without(images.good)
    )


def _panel(images: Images, pixels: Array, defects: Defects) -> Array:
    """A square of RGB pixels, with each outline a little outside its defect."""
    scale = SIDE / max(defects.size)
    height, width = (max(1, round(length * scale)) for length in defects.size)
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    small = np.stack([cv2.resize(plane, (width, height), interpolation=how) for plane in pixels])
    colour = to_unit(small[None], images.spec)[0].expand(3, -1, -1).permute(1, 2, 0)
    picture = np.ascontiguousarray((255 * colour).round().byte().numpy())
    grown = cv2.dilate(
        defects.resized((height, width)).union().view(np.uint8), np.ones((7, 7), np.uint8)
    )
    cv2.drawContours(
        picture, cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, OUTLINE
    )
    spare = [(n // 2, n - n // 2) for n in (SIDE - height, SIDE - width)]
    return np.pad(picture, (*spare, (0, 0)), constant_values=235)
