"""Dotted keys, as in `--set expand.1.steps=50`."""

from collections.abc import Iterable, Mapping
from typing import Any

from defaug.data.options import USUAL_SHARE
from defaug.documents import parse_yaml
from defaug.errors import InputError, suggest
from defaug.interfaces.component import Component
from defaug.options import Options


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    parsed = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {setting}: write KEY=VALUE, such as split.test=0.3.")
        parsed[key.strip()] = parse_yaml(value, f"--set {key}")
    return parsed


def with_rivals_dropped(changes: Mapping[str, object]) -> dict[str, object]:
    """A key that is set now wins over those of the recipe that would contradict it."""
    resets: dict[str, object] = {}
    if changes.get("split.shots") or changes.get("split.folds"):
        resets |= {"split.val": None, "split.test": USUAL_SHARE, "split.shots": None}
    if changes.keys() & {"split.shots", "split.test", "split.val"}:
        resets["split.folds"] = None
    if "data.size" in changes:
        resets["data.model_size"] = None
    return resets | dict(changes)


def override(node: Any, steps: list[str], value: object, key: str) -> Any:
    """A copy of `node` with one value replaced. Only what lies on the way is unpacked."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(node, list | tuple):
        place = _place(node, step, key)
        return [*node[:place], override(node[place], rest, value, key), *node[place + 1 :]]
    if isinstance(node, Options):
        node = ({"use": node.name} if isinstance(node, Component) else {}) | node.given()
    elif not isinstance(node, dict):
        node = {"use": node} if isinstance(node, str) else {}
    if steps == ["steps"] and "epochs" in node:
        node = node | {"epochs": None}  # or the new steps would count for nothing
    return node | {step: override(node.get(step), rest, value, key)}


def _place(items: list[Any] | tuple[Any, ...], step: str, key: str) -> int:
    """A list is entered by position, or by the name of a plugin that is in it once."""
    names = [
        item.get("use") if isinstance(item, dict) else getattr(item, "name", item) for item in items
    ]
    if step.isdecimal() and int(step) < len(items):
        return int(step)
    if names.count(step) == 1:
        return names.index(step)
    choices = [
        *map(str, range(len(items))),
        *(n for n in names if isinstance(n, str) and n != step),
    ]
    raise InputError(
        f"{key}: '{step}' names no single entry of that list. {suggest(step, choices)}"
    )
