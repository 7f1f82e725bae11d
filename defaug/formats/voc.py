"""Pascal VOC: an XML file for each photo."""

from pathlib import Path
from xml.etree.ElementTree import Element

from defaug.formats import annotation
from defaug.formats.photo import Photo, Shape


def read_voc(path: Path) -> Photo:
    with annotation.reading(path, "VOC"):
        root = annotation.read_xml(path, annotation.MOST_BYTES_A_PHOTO)
        size = annotation.stated_size(root.findtext("size/height"), root.findtext("size/width"))
        shapes = tuple(map(_shape, root.iterfind("object")))
    # Its `filename` is often that of another photo, left from a copy or a renaming.
    return Photo(Path(), "", shapes=shapes, annotated_size=size)


def _shape(item: Element) -> Shape:
    def text(name: str) -> str:
        if not (value := (item.findtext(name) or "").strip()):
            raise KeyError(name)
        return value

    def numbers(parent: str, *names: str) -> list[float]:
        return [float(text(f"{parent}/{name}")) for name in names]

    if item.find("robndbox") is not None:
        turned = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return annotation.turned_box(text("name"), *turned)
    corners = [node.text or "" for node in item.iterfind("polygon//*") if node.tag[0] in "xy"]
    outline = annotation.polygon(text("name"), corners) if corners else None
    if outline and item.find("bndbox") is None:
        return outline
    left, top, right, bottom = numbers("bndbox", "xmin", "ymin", "xmax", "ymax")
    box = annotation.box(text("name"), [left - 1, top - 1, right, bottom])  # VOC counts from 1
    return outline._replace(box=box.box) if outline else box
