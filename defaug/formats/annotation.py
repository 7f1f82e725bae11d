"""What the readers of boxes and polygons share."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from defaug.documents import read_bytes
from defaug.errors import InputError
from defaug.formats.photo import Photo, Shape
from defaug.formats.places import Namesakes, side_of

MOST_BYTES_A_PHOTO = 16 << 20
LINE_WIDTH = 3
"""In pixels, for a line or a point, which has no width of its own."""

_MALFORMED = ValueError, TypeError, AttributeError, LookupError, OverflowError, OSError, ParseError
Number = float | str


@contextmanager
def reading(where: object, kind: str) -> Iterator[None]:
    """Turn whatever a malformed file causes into an error that names it."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{where}: is not valid {kind}: {error} is missing.") from None
    except DefusedXmlException:
        raise InputError(f"{where}: is not valid {kind}: it defines entities.") from None
    except _MALFORMED as error:
        raise InputError(f"{where}: is not valid {kind}: {error}.") from None


def read_xml(path: Path, *most: int) -> Element:
    try:
        root: Element = ElementTree.fromstring(read_bytes(path, *most))
    except LookupError as error:
        raise InputError(f"{path}: {error}. Save it as UTF-8.") from None
    return root


def from_sidecars(
    documents: Iterable[Path], photos: Namesakes, read: Callable[[Path], Photo]
) -> list[Photo]:
    """The photos that have a file of their own. `read` gives a photo whose path is a second try."""
    found, stray, files = [], [], photos.files
    for document in documents:
        photo = read(document)
        paths = photos.beside(document) or photos.named_in(document, str(photo.path))
        side = side_of(files.parts(document))
        found += [replace(photo, path=path, side=side) for path in paths]
        if not paths:
            stray.append(document)
    files.leave_out(stray, "annotation files have no photo")
    return found


def stated_size(height: Number | None, width: Number | None) -> tuple[int, int] | None:
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None


def box(label: object, corners: Iterable[Number], *, relative: bool = False) -> Shape:
    """The box around some points, given as x, y, x, y and so on."""
    values = coordinates(corners)
    if label is None or not (name := str(label).strip()):
        raise ValueError("a shape has no class")
    across, down = values[::2], values[1::2]
    return Shape(name, (min(across), min(down), max(across), max(down)), relative=relative)


def polygon(label: object, *outlines: Iterable[Number], relative: bool = False) -> Shape:
    """Two points alone are a box's corners."""
    every = tuple(map(coordinates, outlines))
    around = box(label, (value for outline in every for value in outline), relative=relative)
    return around._replace(outlines=tuple(outline for outline in every if len(outline) > 4))


def line(label: object, points: Iterable[Number]) -> Shape:
    values = coordinates(points, least=1)
    stroke, reach = box(label, values * 2), LINE_WIDTH / 2
    left, top, right, bottom = stroke.box
    around = left - reach, top - reach, right + reach, bottom + reach
    return stroke._replace(box=around, outlines=((*values, *values[-2:]),), is_line=True)


def turned_box(label: object, x: float, y: float, width: float, height: float, by: float) -> Shape:
    """A box around a centre, turned clockwise `by` radians."""
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return _turned(label, x, y, [(a * width / 2, b * height / 2) for a, b in corners], by)


def ellipse(label: object, x: float, y: float, across: float, down: float, by: float = 0) -> Shape:
    angles = (step * math.tau / 64 for step in range(64))
    return _turned(label, x, y, [(across * math.cos(a), down * math.sin(a)) for a in angles], by)


def _turned(
    label: object, x: float, y: float, offsets: list[tuple[float, float]], by: float
) -> Shape:
    turn = complex(math.cos(by), math.sin(by))
    points = (complex(x, y) + complex(*offset) * turn for offset in offsets)
    return polygon(label, [round(v, 6) for point in points for v in (point.real, point.imag)])


def coordinates(values: Iterable[Number], least: int = 2) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    if len(numbers) < 2 * least or len(numbers) % 2 or not all(abs(n) < 1e6 for n in numbers):
        raise ValueError("a shape needs two or more points, each an x and a y")
    return numbers
