"""`defaug plugins new`: an installable package with a working plugin and its test."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from defaug.errors import InputError
from defaug.registry import registry


def write_package(name: str, kind: str, parent: Path) -> Path:
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(f"'{name}': use lower-case letters, digits and hyphens, such as my-noise.")
    if any(entry.name == name for entry in registry().components()):
        raise InputError(f"a plugin named '{name}' is already installed.")
    if (folder := parent / name).exists():
        raise InputError(f"{folder}: already exists.")
    # The prefix and suffix keep any name clear of other modules and of the names imported there.
    module = f"defaug_{name.replace('-', '_')}_plugin"
    title = "".join(map(str.capitalize, re.split("[-_]", name))) + kind.capitalize()
    values = {"name": name, "module": module, "title": title}
    sources = {
        "pyproject.toml": "pyproject",
        f"{module}/__init__.py": kind,
        "tests/test_conformance.py": "test",
        **({f"{module}/model.py": "generator_model"} if kind == "generator" else {}),
    }
    for path, template in sources.items():
        text = Template((files(__name__) / f"{template}.txt").read_text("utf-8")).substitute(values)
        if path.endswith("__init__.py"):
            text += f"\n\n@hookimpl\ndef defaug_components():\n    return [{title}]\n"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    return folder
