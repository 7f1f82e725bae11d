"""Templates and embedded pictures."""

import base64
from functools import cache

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from defaug.defects import Array
from defaug.pictures import encode
from defaug.report.summary import figure


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("defaug.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["figure"] = figure
    return environment


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def data_uri(picture: Array, longest: int) -> str:
    """An 8-bit (C, H, W) picture as a JPEG, no larger than `longest` pixels a side."""
    height, width = picture.shape[1:]
    if (scale := longest / max(height, width)) < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        shrunk = cv2.resize(picture.transpose(1, 2, 0), size, interpolation=cv2.INTER_AREA)
        picture = shrunk.reshape(size[1], size[0], -1).transpose(2, 0, 1)
    return f"data:image/jpeg;base64,{base64.b64encode(encode(picture, '.jpg')).decode()}"
