"""`sweep`: a grid search on validation photos."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

from defaug.data.load import Photos
from defaug.errors import InputError
from defaug.workflow.api import Recipe
from defaug.workflow.study import run_study
from defaug.workflow.study_result import StudyResult

MOST_POINTS = 1000


def sweep(
    recipe: Recipe,
    grid: Mapping[str, Sequence[object]],
    photos: Photos | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    repeats: int = 1,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> StudyResult:
    """Try every combination of the dotted keys' values, and write the winner to `best.yaml`."""
    if not grid or not 0 < (count := math.prod(map(len, grid.values()))) <= MOST_POINTS:
        raise InputError(
            f"a grid needs from 1 to {MOST_POINTS} points, not {count if grid else 0}."
        )
    for key in grid:
        if key.partition(".")[0] in ("data", "split", "seed") and key != "data.size":
            raise InputError(f"{key}: every point of a sweep must share its photos and split.")
    recipes = {}
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        name = ", ".join(f"{key}={value}" for key, value in point.items())
        recipes[name] = recipe.on(photos).set(point)
        if not recipes[name].classifier:
            raise InputError("a sweep needs a classifier, whose validation score it compares.")
    folder = Path(out) if out else None
    return run_study(recipes, "Sweep", (), repeats, folder, overwrite, scheduler, choosing=True)
