"""Find the installed plugins, recipes, studies and sample data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any, cast

import pluggy

from defaug import hooks
from defaug.errors import InputError, suggest
from defaug.interfaces.component import Component

KINDS = ("generator", "augmenter", "classifier", "metric")
_HOOKS = {
    "plugin": "defaug_components",
    "recipe": "defaug_recipes",
    "adviser": "defaug_advisers",
    "study": "defaug_studies",
    "sample": "defaug_samples",
}


@dataclass(frozen=True)
class Entry:
    name: str
    value: Any
    distribution: str
    version: str

    @property
    def summary(self) -> str:
        return (self.value.__doc__ or "").strip().partition("\n")[0]


class Registry:
    """A package that fails to load is set aside, and blocks only what needs it."""

    def __init__(self) -> None:
        self.version = version("defaug")
        self.entries: dict[str, list[Entry]] = {what: [] for what in _HOOKS}
        self.broken: dict[str, str] = {}
        self._manager = pluggy.PluginManager("defaug")
        self._manager.add_hookspecs(hooks)
        for point in entry_points(group="defaug"):
            origin = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
            try:
                self.register(point.load(), *origin)
            except (Exception, SystemExit) as error:
                self.broken[origin[0]] = f"{type(error).__name__}: {error}"

    def register(self, plugin: object, distribution: str, release: str = "") -> None:
        """Add what a module's hooks return: all of it, or none."""
        others = self._manager.get_plugins()
        self._manager.register(plugin, f"{distribution}-{len(others)}")
        found = []
        for what, hook in _HOOKS.items():
            for answer in self._manager.subset_hook_caller(hook, others)():
                named = map(_named, answer) if what == "plugin" else answer.items()
                found += [(what, Entry(name, v, distribution, release)) for name, v in named]
        for what, entry in found:
            self.entries[what].append(entry)

    def components(self) -> list[Entry]:
        return sorted(self.entries["plugin"], key=lambda e: (KINDS.index(e.value.kind), e.name))

    def component(self, name: str) -> type[Component]:
        """An installed plugin, or else the latest class of that name defined in this process."""
        if all(entry.name != name for entry in self.entries["plugin"]):
            for local in reversed(list(_subclasses(Component))):
                if getattr(local, "name", None) == name and not inspect.isabstract(local):
                    return local
        return cast(type[Component], self.find("plugin", name).value)

    def recipe(self, name: str) -> Any:
        return self.find("recipe", name).value()

    def adviser(self, name: str) -> Any:
        return self.find("adviser", name).value

    def study(self, name: str) -> Any:
        return self.find("study", name).value()

    def sample(self, name: str) -> Callable[[Path], None]:
        return cast(Callable[[Path], None], self.find("sample", name).value)

    def find(self, what: str, name: str) -> Entry:
        matches = [entry for entry in self.entries[what] if entry.name == name]
        if len(matches) > 1:
            packages = " and ".join(entry.distribution for entry in matches)
            raise InputError(f"{packages} both provide the {what} '{name}'. Uninstall one.")
        if not matches:
            hint = suggest(name, (entry.name for entry in self.entries[what]))
            broken = "".join(f" {who} failed to load: {why}" for who, why in self.broken.items())
            raise InputError(f"there is no {what} named '{name}'. {hint}{broken}")
        return matches[0]

    def release_of(self, component: Component) -> str | None:
        """The package and version that a plugin came from, if it is installed."""
        matches = (e for e in self.entries["plugin"] if e.value is type(component))
        return next((f"{entry.distribution} {entry.version}" for entry in matches), None)


def _named(component: Any) -> tuple[str, type[Component]]:
    is_class = inspect.isclass(component) and issubclass(component, Component)
    if not is_class or getattr(component, "kind", None) not in KINDS:
        raise TypeError(f"{component!r} is not a Generator, Augmenter, Classifier or Metric class")
    if not isinstance(getattr(component, "name", None), str):
        raise TypeError(f"{component.__name__} has no `name`")
    return component.name, component


def _subclasses(base: type[Component]) -> Iterator[type[Component]]:
    for child in base.__subclasses__():
        yield child
        yield from _subclasses(child)


@cache
def registry() -> Registry:
    return Registry()
