"""`synthesize`: labelled synthetic defects for any photos."""

from __future__ import annotations

from typing import TYPE_CHECKING

from defaug import Component, Data, Recipe
from defaug_plugins.augmenters import Classical
from defaug_plugins.generators import Procedural, Transplant

if TYPE_CHECKING:
    from defaug import Images


def synthesize() -> Recipe:
    """For your own detector: labelled synthetic defects, at the photos' own size."""
    return Recipe(adviser="synthesize", data=Data(size="native"), expand=[Transplant()])


def advise(recipe: Recipe, train: Images) -> Recipe:
    """Marked defects are moved; without any, some are invented. Both need good photos."""
    if not (len(recipe.expand) == 1 and isinstance(wanted := recipe.expand[0], Transplant)):
        return recipe
    marked = {item.label for row in train.rows for item in row.defects() or ()} - {train.good}
    stage: Component
    if train.good is None:
        # Without good photos, nothing shows which flips are natural.
        copies = max(1, round(wanted.samples * len(train.classes) / len(train)))
        stage = Classical(copies=copies, horizontal_flip=0, vertical_flip=0, rotation=10)
    elif marked:
        names = wanted.classes or tuple(train.classes[label] for label in sorted(marked))
        stage = wanted.replace(classes=names)
    else:
        stage = Procedural(samples=wanted.samples)
    return recipe.replace(expand=[stage])
