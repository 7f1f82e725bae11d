"""The hooks that a plugin package implements, under the entry-point group `defaug`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from defaug.interfaces.component import Component
    from defaug.recipe.model import Recipe
    from defaug.samples.images import Images
    from defaug.study.design import Study

Adviser = Callable[["Recipe", "Images"], "Recipe"]

hookspec = pluggy.HookspecMarker("defaug")
hookimpl = pluggy.HookimplMarker("defaug")


@hookspec
def defaug_components() -> Iterable[type[Component]]:
    """Generator, Augmenter, Classifier and Metric classes."""
    raise NotImplementedError


@hookspec
def defaug_recipes() -> Mapping[str, Callable[[], Recipe]]:
    """Functions that return a recipe, by name. A docstring's first line is the summary."""
    raise NotImplementedError


@hookspec
def defaug_advisers() -> Mapping[str, Adviser]:
    """Functions that fit a recipe to its real training photos, for a recipe's `adviser`."""
    raise NotImplementedError


@hookspec
def defaug_samples() -> Mapping[str, Callable[[Path], None]]:
    """Functions that write a data set into a folder, for `data.path: sample:NAME`."""
    raise NotImplementedError


@hookspec
def defaug_studies() -> Mapping[str, Callable[[], Study]]:
    """Functions that return a set of recipes to run side by side, for `defaug recipe study`."""
    raise NotImplementedError
