"""Everything that is settled and checked before any training."""

import inspect
import re
import sys
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import torch

from defaug.data.load import load
from defaug.documents import read_text
from defaug.errors import InputError
from defaug.hashing import derive_seed, digest, file_digest
from defaug.interfaces.component import Component, Setup
from defaug.recipe.model import Recipe
from defaug.registry import registry
from defaug.runtime import team
from defaug.runtime.device import Runtime
from defaug.split.sides import Sides, divide

C = TypeVar("C", bound=Component)
_STRUCK = re.compile(r"-([0-9a-f]{10})(?:-\d+)?\.synthetic", re.IGNORECASE)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    sides: Sides
    runtime: Runtime
    struck: frozenset[str] = frozenset()
    """The short ids of the synthetic images that the user rejects."""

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
            [(row.group, row.photo and row.photo.path) for row in sides.photos.rows],
            sorted(self.struck),
            *recipe.plugins().values(),
        )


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


def prepare(recipe: Recipe) -> Plan:
    runtime = Runtime.choose(recipe.device, recipe.precision, recipe.compile)
    struck = _read_struck(recipe.reject) if recipe.reject else frozenset()
    sides = divide(load(recipe.data), recipe.split, recipe.seed)
    train = sides.train
    if recipe.adviser:
        real = train.of_origin("real")
        advised = registry().adviser(recipe.adviser)(recipe, real)
        # The split stays, or the advice would rest on photos that are now held out.
        data = recipe.data.replace(size=advised.data.size)
        return prepare(
            advised.replace(adviser=None, data=data, split=recipe.split, seed=recipe.seed)
        )
    good = None if train.good is None else train.classes[train.good]
    recipe = recipe.replace(data=recipe.data.replace(size=train.spec.size, good=good))
    if recipe.classifier:
        if len(train.classes) < 2:
            raise InputError(
                f"{recipe.data.path}: has only the class '{train.classes[0]}', and a classifier "
                "needs two. Put each class in a folder of its own, or set classifier=null."
            )
        if all(metric.name != "classification" for metric in recipe.metrics):
            recipe = recipe.replace(metrics=["classification", *recipe.metrics])
    if recipe.escape_rate:
        if train.good is None:
            raise InputError("escape_rate: needs data.good to name the defect-free class.")
        if all(row.label == train.good for row in sides.val.rows):
            raise InputError(f"escape_rate: needs defective validation parts. {sides.more('val')}")
    generated = sum(generator.samples for generator in recipe.generators) * len(train.classes)
    check_plugins(recipe.plugins(), Setup(train.of_origin("real"), generated))
    return Plan(recipe, sides, runtime, struck)


def check_plugins(plugins: dict[str, Component], setup: Setup) -> None:
    for key, plugin in plugins.items():
        try:
            plugin.check(setup)
        except InputError as error:
            cause = str(error).removeprefix(f"{plugin.name}: ")
            raise InputError(f"{key} ({plugin.name}): {cause}") from None


def named(plugins: Iterable[C]) -> dict[str, C]:
    """Plugins by name, with `-2` and so on after a name that recurs."""
    seen: Counter[str] = Counter()
    result = {}
    for plugin in plugins:
        seen[plugin.name] += 1
        result[plugin.name + (f"-{n}" if (n := seen[plugin.name]) > 1 else "")] = plugin
    return result


def _read_struck(path: Path) -> frozenset[str]:
    ids: set[str] = set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if found := _STRUCK.findall(line):
            ids.update(map(str.lower, found))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise InputError(
                f"{path}, line {number}: '{line.strip()}' is not a synthetic image's name, such "
                "as dcgan-0123456789.synthetic.png."
            )
    return frozenset(ids)
