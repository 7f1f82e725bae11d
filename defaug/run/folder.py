"""What a finished run's folder holds."""

import os
from functools import cached_property
from pathlib import Path

from defaug.recipe.model import Recipe
from defaug.run.record import RECIPE, REPORT, RunRecord, read_record


class RunFolder:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_record(RunRecord, self.folder)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.load(self.folder / RECIPE)
