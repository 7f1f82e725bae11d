"""Settle and check everything before any training."""

import re
from dataclasses import replace
from pathlib import Path

from defaug.data.load import load
from defaug.data.options import USUAL_SHARE
from defaug.data.working_size import check_defects
from defaug.documents import read_text
from defaug.errors import InputError
from defaug.interfaces.component import Component, Setup
from defaug.plan.plan import Plan
from defaug.recipe.model import RecipeValue
from defaug.registry import registry
from defaug.runtime.device import Runtime
from defaug.split.sides import Sides, divide, folded

FOLDS = 5
ENOUGH_TEST_PARTS, ENOUGH_OF_A_CLASS = 30, 10
_STRUCK = re.compile(r"-([0-9a-f]{10})(?:-\d+)?\.synthetic", re.IGNORECASE)


def prepare(recipe: RecipeValue) -> Plan:
    runtime = Runtime.choose(recipe.device, recipe.precision, recipe.compile)
    recipe.refuse_ignored()
    photos = load(recipe.data)
    split = recipe.split.replace(val=validation_share(recipe))
    sides = divide(photos, split, recipe.seed)
    if count := _fold_count(recipe, sides):
        whole, folds = folded(photos, count, recipe.seed)
        if len(folds) > 1:
            recipe = recipe.replace(split=split.replace(val=0, folds=count))
            plan = settle(recipe, whole, runtime)
            each = recipe.replace(metrics=[], reject=None)
            return replace(plan, folds=tuple(settle(each, fold, runtime) for fold in folds))
        if recipe.split.folds:
            raise InputError("split.folds: there are too few parts to cross-validate.")
    if recipe.split.val and not split.val:
        note = "Nothing is chosen on validation photos, so the share of split.val trains too."
        sides = replace(sides, notes=(*sides.notes, note))
    return settle(recipe.replace(split=split.replace(folds=0)), sides, runtime)


def validation_share(recipe: RecipeValue, *, chooses: bool = False) -> float:
    """Photos are too scarce to be held back for nothing."""
    split, classifier = recipe.split, recipe.classifier
    use = classifier.validation_use() if classifier else "curves" if split.shots else "choice"
    if chooses or recipe.escape_rate or use == "choice":
        return min(USUAL_SHARE, (1 - split.test) / 2) if split.val is None else split.val
    return (split.val or 0) if use == "curves" else 0


def _fold_count(recipe: RecipeValue, sides: Sides) -> int:
    split, test = recipe.split, sides.test
    if split.folds and sides.is_stated:
        raise InputError("split.folds: the data states its own split. Set split.anew=true.")
    if split.folds is not None:
        return split.folds
    is_chosen = split.test != USUAL_SHARE or split.val or split.shots
    if not (recipe.adviser and recipe.classifier) or is_chosen or (sides.is_stated and test.rows):
        return 0
    parts = [{row.group for row in test.of_class(c).rows} for c in set(sides.train.labels.tolist())]
    is_enough = (
        len(set().union(*parts)) >= ENOUGH_TEST_PARTS and min(map(len, parts)) >= ENOUGH_OF_A_CLASS
    )
    return 0 if is_enough or recipe.classifier.validation_use() == "choice" else FOLDS


def settle(recipe: RecipeValue, sides: Sides, runtime: Runtime) -> Plan:
    """Fit the recipe to the training side, and check its plugins there."""
    struck = _read_struck(recipe.reject) if recipe.reject else frozenset()
    if recipe.adviser:
        plain = recipe.replace(data=recipe.data.replace(size=recipe.data.shape, model_size=None))
        advised = registry().adviser(recipe.adviser)(plain, sides.train.of_origin("real"))
        # The split stays, or the advice would rest on photos that are now held out.
        data = recipe.data.working_at(advised.data.shape)
        recipe = advised.replace(adviser=None, data=data, split=recipe.split, seed=recipe.seed)
        sides = sides.at(data.shape or sides.train.spec.size)
    invented = [generator.invents for generator in recipe.generators if generator.invents]
    sides = sides.with_classes(invented)
    train = sides.train
    if recipe.has_working_size or not train.spec.native:
        notes = check_defects(train.rows, recipe.data, train.spec.size)
        sides = replace(sides, notes=(*sides.notes, *notes))
    good = None if train.good is None else train.classes[train.good]
    recipe = recipe.replace(data=recipe.data.working_at(train.spec.size).replace(good=good))
    labels = {*train.labels.tolist(), *map(train.classes.index, invented)}
    if classifier := recipe.classifier:
        if len(labels) < 2:
            raise InputError(
                f"{recipe.data.path}: has only the class '{train.classes[min(labels)]}', and a "
                "classifier needs two. Put each class in a folder of its own, or set "
                f"classifier=null. {' '.join(sides.photos.listing.notes)}".rstrip()
            )
        if classifier.keep == "best" and not sides.val.rows:
            raise InputError(f"classifier.keep: `best` needs validation parts. {sides.more('val')}")
        if all(metric.name != "classification" for metric in recipe.metrics):
            recipe = recipe.replace(metrics=["classification", *recipe.metrics])
    if recipe.escape_rate:
        if train.good is None:
            raise InputError("escape_rate: needs data.good to name the defect-free class.")
        if not recipe.split.folds and all(row.label == train.good for row in sides.val.rows):
            raise InputError(f"escape_rate: needs defective validation parts. {sides.more('val')}")
    generated = sum(generator.samples for generator in recipe.generators) * len(labels)
    check_plugins(recipe.plugins(), Setup(train.of_origin("real"), generated))
    return Plan(recipe, sides, runtime, struck)


def check_plugins(plugins: dict[str, Component], setup: Setup) -> None:
    for key, plugin in plugins.items():
        try:
            plugin.check(setup)
        except InputError as error:
            cause = str(error).removeprefix(f"{plugin.name}: ")
            raise InputError(f"{key} ({plugin.name}): {cause}") from None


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
