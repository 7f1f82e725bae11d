"""`auto`: one recipe for any photos."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from defaug import Recipe
from defaug_plugins.classifiers import Locator, Probe
from defaug_plugins.classifiers.frozen.options import defect_shares, unmarked_defects

if TYPE_CHECKING:
    from defaug import Images

SMALL_DEFECT = 0.05
SIDES = {Probe: 224, Locator: 336}
LARGEST_SIDE = 448
PATCH = 14


def auto() -> Recipe:
    """For your own photos: picks the classifier and the size from the training side."""
    return Recipe(adviser="auto", classifier=Probe())


def advise(recipe: Recipe, train: Images) -> Recipe:
    """`locator` where small, masked defects must be told from good parts; otherwise `probe`."""
    if not isinstance(recipe.classifier, Probe):
        return recipe
    classifier: Probe | Locator = recipe.classifier
    shares = defect_shares(train)
    has_good = train.good is not None or 0 in shares
    is_small = any(0 < share < SMALL_DEFECT for share in shares)
    if has_good and is_small and not unmarked_defects(train, shares):
        classifier = Locator(**classifier.given())
    size = recipe.data.size
    if size is None:
        # The default size has the photos' shape, and has grown if their defects are tiny.
        side = math.sqrt(math.prod(train.spec.size))
        scale = min(LARGEST_SIDE, max(SIDES[type(classifier)], side)) / side
        height, width = (PATCH * max(1, round(n * scale / PATCH)) for n in train.spec.size)
        size = height, width
    return recipe.replace(classifier=classifier, data=recipe.data.replace(size=size))
