"""Help that is generated from the option fields."""

import json
from collections.abc import Iterable
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from defaug.registry import Entry


def option_rows(options: type[BaseModel]) -> list[tuple[str, str, str]]:
    """Each option's key, default and description."""
    rows = []
    for key, field in options.model_fields.items():
        if key in getattr(options, "unused", ()):
            continue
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


def reference_page(plugins: Iterable[Entry]) -> str:
    """Every option of some plugins, as Markdown."""
    lines = ["# Plugin reference", "", "`defaug plugins reference` writes this page from the code."]
    for entry in plugins:
        kind = entry.value
        lines += [
            "",
            f"## {entry.name}",
            "",
            f"{kind.kind.title()} `{kind.__name__}`. {entry.summary}",
        ]
        if rows := option_rows(kind):
            lines += ["", "| Option | Default | Meaning |", "|---|---|---|"]
        for key, default, text in rows:
            cells = f"`{key}`", f"`{default}`", text
            lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
    return "\n".join(lines)
