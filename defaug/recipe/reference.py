"""Help that is generated from the option fields."""

import json
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def option_rows(options: type[BaseModel]) -> list[tuple[str, str, str]]:
    """Each option's key, default and description."""
    rows = []
    for key, field in options.model_fields.items():
        default = "required"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = json.dumps(value).replace('"', "")
        text = field.description or ""
        if (
            get_origin(field.annotation) is Literal
            and len(choices := get_args(field.annotation)) > 1
        ):
            text += f" One of: {', '.join(map(str, choices))}."
        rows.append((key, default, text.strip()))
    return rows
