"""What a study consists of. This needs no torch."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from defaug.errors import InputError
from defaug.recipe.model import Recipe

if TYPE_CHECKING:
    from defaug.data.load import Photos
    from defaug.workflow.study_result import StudyResult

REPEATS = 5


@dataclass(frozen=True)
class Claim:
    """That one recipe classifies better than another."""

    recipe: str
    against: str
    text: str = ""


@dataclass(frozen=True)
class Study:
    """Named recipes. The first is the reference, and its data, split and seed hold for all."""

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
        study = replace(self, recipes=recipes, repeats=self.repeats if repeats is None else repeats)
        return run_study(study, Path(out) if out else None, overwrite, scheduler)
