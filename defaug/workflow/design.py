"""What a study consists of. This needs no torch."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from defaug.errors import InputError
from defaug.runs.study_record import Claim
from defaug.workflow.api import Recipe

if TYPE_CHECKING:
    from defaug.data.load import Photos
    from defaug.workflow.study_result import StudyResult

REPEATS = 5


@dataclass(frozen=True)
class Study:
    """Named recipes. The first is the reference. They share their data, split and seed."""

    recipes: Mapping[str, Recipe]
    title: str = "Comparison"
    claims: Sequence[Claim] = ()
    """Pairs to compare, besides each recipe with the reference. The first leads the report."""
    repeats: int = REPEATS

    def set(self, changes: Mapping[str, object]) -> Study:
        """A copy with each dotted key changed in every recipe that has it."""
        recipes = dict(self.recipes)
        for key, value in changes.items():
            faults = []
            for name, recipe in recipes.items():
                try:
                    recipes[name] = recipe.set({key: value})
                except InputError as error:
                    faults.append(error)
            if len(faults) == len(recipes):
                raise faults[-1]
        return replace(self, recipes=recipes)

    def run(
        self,
        photos: Photos | str | os.PathLike[str] | None = None,
        out: str | os.PathLike[str] | None = None,
        *,
        repeats: int | None = None,
        overwrite: bool = False,
        scheduler: str | None = None,
    ) -> StudyResult:
        from defaug.workflow.study import run_study

        recipes = {name: recipe.on(photos) for name, recipe in self.recipes.items()}
        count, folder = self.repeats if repeats is None else repeats, Path(out) if out else None
        return run_study(recipes, self.title, self.claims, count, folder, overwrite, scheduler)
