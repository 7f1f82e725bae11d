"""`compare`: did the synthetic images help?"""

import math
import os
from collections.abc import Mapping

from defaug.data.load import Photos
from defaug.errors import InputError
from defaug.interfaces.augmenter import Augmenter
from defaug.interfaces.generator import Generator
from defaug.plan.prepare import prepare
from defaug.registry import registry
from defaug.runs.study_record import Claim
from defaug.train.estimate import foreseen
from defaug.workflow.api import Recipe
from defaug.workflow.design import REPEATS, Study
from defaug.workflow.study_result import StudyResult


def compare(
    recipes: Recipe | Mapping[str, Recipe],
    photos: Photos | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    repeats: int = REPEATS,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> StudyResult:
    """Compare named recipes with the first of them, or one recipe with controls built for it."""
    named = {"recipe": recipes} if isinstance(recipes, Recipe) else dict(recipes)
    if not named:
        raise InputError("give at least one recipe to compare.")
    for name, recipe in named.items():
        if not recipe.classifier:
            raise InputError(f"{name}: has no classifier, so there is no score to compare.")
    study = Study(named)
    if len(named) == 1:
        ((name, recipe),) = named.items()
        study = with_controls(name, recipe.on(photos))
    return study.run(photos, out, repeats=repeats, overwrite=overwrite, scheduler=scheduler)


def with_controls(name: str, recipe: Recipe) -> Study:
    """The reference is the control that lacks only the generators, so they alone get the credit."""
    plan = prepare(recipe.replace(split=recipe.split.replace(folds=0)))
    spec = plan.sides.train.spec
    assert recipe.classifier
    classifier = recipe.classifier
    if classifier.epochs:  # or the smaller sets would get fewer updates
        batches = math.ceil(len(foreseen(plan)[0]) / classifier.batch_size)
        classifier = classifier.replace(epochs=None, steps=classifier.epochs * batches)

    def transforms(stage: object) -> bool:
        return isinstance(stage, Augmenter) and stage.build(spec) is not None

    # Repeats stand in for generated images. Repeats that only fed a generator go with it.
    stages: list[object] = []
    stand_ins: list[object] = []
    for stage in recipe.expand:
        if isinstance(stage, Generator):
            stand_ins.append({"use": "oversample", "add": stage.samples})
            stages = [*(s for s in stages if transforms(s) or s in stand_ins), stand_ins[-1]]
        else:
            stages.append(stage)

    def control(expand: list[object], online: list[object]) -> Recipe:
        return recipe.replace(
            expand=expand, online=online, classifier=classifier, metrics=[], reject=None
        )

    online: list[object] = list(recipe.online)
    has_transforms = any(map(transforms, [*stages, *online]))
    controls = {
        "real-only": control([], []),
        "repeated": control(*([s for s in some if not transforms(s)] for some in (stages, online))),
        "classical-only": control(stages, online if has_transforms else [*online, "classical"]),
        "baseline": registry()
        .recipe("baseline")
        .replace(device=recipe.device, precision=recipe.precision, compile=recipe.compile),
    }
    reference = "real-only"
    if recipe.generators:
        reference = "classical-only" if has_transforms else "repeated"
    controls = {reference: controls[reference]} | controls
    if name in controls and name != "baseline":
        raise InputError(f"'{name}' is the name of a control. Give the recipe another name.")
    controls.pop(name, None)
    question = "Did the synthetic images help?" if recipe.generators else "Did the recipe help?"
    claims = [Claim(name, other, question if other == reference else "") for other in controls]
    return Study(controls | {name: recipe}, f"{name} and its controls", claims)
