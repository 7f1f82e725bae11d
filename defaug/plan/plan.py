"""A recipe on its split photos, and the keys under which its work is cached."""

from __future__ import annotations

import inspect
import sys
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import torch

from defaug.hashing import derive_seed, digest, file_digest
from defaug.interfaces.component import Component
from defaug.recipe.model import RecipeValue
from defaug.registry import registry
from defaug.runtime import team
from defaug.runtime.device import Runtime
from defaug.split.sides import Sides

C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Plan:
    recipe: RecipeValue
    sides: Sides
    runtime: Runtime
    struck: frozenset[str] = frozenset()
    """The short ids of the synthetic images that the user rejects."""
    folds: tuple[Plan, ...] = ()
    """With cross-validation these give the score, and this plan trains on every photo."""

    def seed(self, *purpose: object) -> int:
        return derive_seed(self.recipe.seed, *purpose)

    def key_of(self, *parts: object) -> str:
        """A cache key: these parts, and all else that decides a result."""
        identities = [_identity(part) if isinstance(part, Component) else part for part in parts]
        means = torch.__version__, str(self.runtime), self.runtime.compiles, team.size()
        return digest(registry().version, means, self.recipe.seed, identities)

    @cached_property
    def key(self) -> str:
        """Two runs with one key give the same results."""
        recipe, sides = self.recipe, self.sides
        return self.key_of(
            recipe.model_dump(mode="json", exclude={"estimate", "device", "precision", "compile"}),
            [side.key for side in (sides.train, sides.val, sides.test)],
            [(row.group, row.name) for row in sides.photos.rows],
            sorted(self.struck),
            *recipe.plugins().values(),
        )

    @property
    def inputs(self) -> list[Path]:
        """The files that the run reads, and so must not replace."""
        options = (value for plugin in self.recipe.plugins().values() for _, value in plugin)
        given = self.recipe.file, self.recipe.reject, *options
        return [*self.sides.photos.files, *(path for path in given if isinstance(path, Path))]


def _identity(plugin: Component) -> object:
    return plugin.fingerprint(), installed_code(plugin) or _nonce(type(plugin))


def installed_code(plugin: Component) -> str | None:
    """The release and the source that a plugin runs, unless it comes from a script."""
    release = registry().release_of(plugin)
    return release and f"{release} ({_code_of(type(plugin))[:12]})"


@cache
def _code_of(installed_class: type) -> str:
    """A hash of a plugin's package, whose author edits it without raising its version."""
    top = sys.modules[installed_class.__module__.partition(".")[0]]
    sources = [
        path for folder in getattr(top, "__path__", ()) for path in Path(folder).rglob("*.py")
    ]
    return digest(sorted(map(file_digest, sources or [Path(inspect.getfile(top))])))


@cache
def _nonce(local_class: type) -> str:
    """A class from a script has no version, so its results last only as long as it does."""
    return uuid.uuid4().hex


def named(plugins: Iterable[C]) -> dict[str, C]:
    """Plugins by name, with `-2` and so on after a name that recurs."""
    seen: Counter[str] = Counter()
    result = {}
    for plugin in plugins:
        seen[plugin.name] += 1
        result[plugin.name + (f"-{n}" if (n := seen[plugin.name]) > 1 else "")] = plugin
    return result
