"""The hooks that a plugin package implements, under the entry-point group `defaug`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pluggy

from defaug.interfaces.component import Component

hookspec = pluggy.HookspecMarker("defaug")
hookimpl = pluggy.HookimplMarker("defaug")


@hookspec
def defaug_components() -> Iterable[type[Component]]:
    """Generator, Augmenter, Classifier and Metric classes."""
    raise NotImplementedError


@hookspec
def defaug_recipes() -> Mapping[str, Callable[[], Any]]:
    """Functions that return a recipe, by name. A docstring's first line is the summary."""
    raise NotImplementedError


@hookspec
def defaug_advisers() -> Mapping[str, Callable[[Any, Any], Any]]:
    """Functions that fit a recipe to its real training photos, for a recipe's `adviser`."""
    raise NotImplementedError


@hookspec
def defaug_samples() -> Mapping[str, Callable[[Path], None]]:
    """Functions that write a data set into a folder, for `data.path: sample:NAME`."""
    raise NotImplementedError


@hookspec
def defaug_studies() -> Mapping[str, Callable[[], Any]]:
    """Functions that return a set of recipes to run side by side, for `defaug recipe study`."""
    raise NotImplementedError
