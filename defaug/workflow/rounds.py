"""Put a study's recipes on shared photos and splits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from defaug.data.load import Photos, load
from defaug.errors import InputError
from defaug.plan.plan import Plan
from defaug.plan.prepare import settle, validation_share
from defaug.recipe.model import RecipeValue
from defaug.runtime.device import Runtime
from defaug.split.sides import divide

_OWN = ("data.size", "data.model_size")


def aligned(recipes: Mapping[str, RecipeValue]) -> dict[str, RecipeValue]:
    """What any recipe says of the photos, the split or the seed holds for all, but for the size."""
    shared: dict[str, tuple[str, Any]] = {}
    for name, recipe in recipes.items():
        for key, value in _stated(recipe).items():
            first, theirs = shared.setdefault(key, (name, value))
            if theirs != value:
                raise InputError(
                    f"{key}: is {theirs} in {first} and {value} in {name}, but a comparison runs "
                    f"every recipe on the same photos and split. Choose with --set {key}=..."
                )
    reference = next(iter(recipes.values()))
    common = reference.replace(data={}, split={}).set({k: v for k, (_, v) in shared.items()})
    if common.split.folds:
        raise InputError("split.folds: a comparison repeats its split instead. Set it to 0.")

    def on_shared(recipe: RecipeValue) -> RecipeValue:
        sized = recipe if recipe.data.size or recipe.adviser else reference
        data = common.data.replace(size=sized.data.size, model_size=sized.data.model_size)
        return recipe.replace(data=data, split=common.split.replace(folds=0), seed=common.seed)

    return {name: on_shared(recipe) for name, recipe in recipes.items()}


def _stated(recipe: RecipeValue) -> dict[str, Any]:
    given = {"seed": recipe.seed} if "seed" in recipe.given() else {}
    for section in ("data", "split"):
        given |= {f"{section}.{k}": v for k, v in getattr(recipe, section).given().items()}
    return {key: value for key, value in given.items() if value is not None and key not in _OWN}


def plan_rounds(
    recipes: Mapping[str, RecipeValue], repeats: int, choosing: bool
) -> list[dict[str, Plan]]:
    """With `choosing`, the test side is the same in every round, and no plan holds it."""
    reference = next(iter(recipes.values()))
    photos = load(reference.data)
    scored = [recipe for recipe in recipes.values() if recipe.classifier] or [reference]
    share = max(validation_share(recipe, chooses=choosing) for recipe in scored)

    def plan(name: str, recipe: RecipeValue, repeat: int) -> Plan:
        try:
            return _plan(recipe, photos, share, repeat, choosing)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    return [
        {name: plan(name, r, repeat) for name, r in recipes.items() if r.classifier or not repeat}
        for repeat in range(repeats)
    ]


def _plan(recipe: RecipeValue, photos: Photos, share: float, repeat: int, choosing: bool) -> Plan:
    recipe.refuse_ignored()
    runtime = Runtime.choose(recipe.device, recipe.precision, recipe.compile)
    split, seed = recipe.split.replace(val=share), recipe.seed
    photos = replace(photos, options=recipe.data)
    sides = (
        divide(photos, split, seed, repeat) if choosing else divide(photos, split, seed + repeat)
    )
    if choosing:
        sides = replace(sides, test=sides.val)
    if recipe.classifier and not len(sides.test):
        raise InputError(
            f"no part is left to score on. {sides.more('val' if choosing else 'test')}"
        )
    # Later repeats serve the verdict alone, and make other images than those struck out.
    later = {"seed": seed + repeat, "metrics": [], "reject": None} if repeat else {}
    return settle(recipe.replace(split=split, **later), sides, runtime)
