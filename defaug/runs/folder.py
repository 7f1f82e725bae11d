"""What a finished run's folder holds."""

import os
from pathlib import Path
from typing import Any, TypeVar

from defaug.documents import read_yaml
from defaug.errors import InputError
from defaug.options import validated
from defaug.recipe.model import RecipeValue
from defaug.runs.record import RECIPE, REPORT, RunRecord, read_record

R = TypeVar("R", bound=RecipeValue)
_PLAIN_KEYS = ("format", "data", "precision")


class RunFolder:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_record(RunRecord, self.folder)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def files(self) -> list[Path]:
        """Those at its top, which a command that uses the run must not replace."""
        own = (RECIPE, "results.json", "split.csv", "predictions.csv", "dataset/manifest.csv")
        return [self.folder / name for name in own]

    def _settings(self) -> dict[str, Any]:
        if not isinstance(values := read_yaml(self.folder / RECIPE), dict):
            raise InputError(f"{self.folder / RECIPE}: is not a recipe.")
        return values

    def _recipe(self, kind: type[R], values: dict[str, Any]) -> R:
        return validated(kind, values, self.folder / RECIPE, self.folder, stored=True)

    def whole_recipe(self, kind: type[R]) -> R:
        return self._recipe(kind, self._settings())

    def part_of_recipe(self, *, classifier: bool = False, stage: int | None = None) -> RecipeValue:
        """Only the plugins that are asked for need to be installed."""
        settings = self._settings()
        values = {key: settings[key] for key in _PLAIN_KEYS if key in settings}
        if classifier:
            values["classifier"] = settings.get("classifier")
        if stage is not None:
            values["expand"] = settings.get("expand", [])[stage : stage + 1]
        return self._recipe(RecipeValue, values)
