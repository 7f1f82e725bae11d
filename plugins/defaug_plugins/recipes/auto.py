"""`auto`: one recipe for any photos."""

from __future__ import annotations

import math
from statistics import fmean, pstdev
from typing import TYPE_CHECKING, get_args

from defaug import Recipe
from defaug_plugins.classifiers import Locator, Probe
from defaug_plugins.classifiers.frozen.options import Anchor, anchored, defect_shares

if TYPE_CHECKING:
    from collections.abc import Sequence

    from defaug import Images

SMALL_DEFECT = 0.05
SIDES = {Probe: 224, Locator: 336}
LARGEST_SIDE = 448
PATCH = 14
MIXED_SHAPES = 1.5


def auto() -> Recipe:
    """For your own photos: picks the classifier and the size from the training side."""
    return Recipe(adviser="auto", classifier=Probe())


def advise(recipe: Recipe, train: Images) -> Recipe:
    """`locator` where defects must be told from good parts; otherwise `probe`."""
    if not isinstance(recipe.classifier, Probe):
        return recipe
    classifier: Probe | Locator = recipe.classifier
    shape: Sequence[float] = train.spec.size
    if (clean := train.good) is not None:
        shares = [share for label, share in enumerate(defect_shares(train)) if label != clean]
        overview = not 0 < min(shares, default=0) < SMALL_DEFECT
        changed = {key: value for key, value in classifier if value != getattr(Probe(), key)}
        classifier = Locator(**changed, overview=overview, surroundings=not overview)
        sizes = [row.size for row in train.rows]
        if anchor := _anchor(sizes):
            classifier, shape = classifier.replace(keep_shape=anchor), _mean_shape(sizes, anchor)
    if (size := recipe.data.shape) is None:
        # The default size has the photos' shape, and has grown if their defects are tiny.
        side = math.sqrt(math.prod(train.spec.size))
        scale = min(LARGEST_SIDE, max(SIDES[type(classifier)], side)) / math.sqrt(math.prod(shape))
        height, width = (PATCH * max(1, round(n * scale / PATCH)) for n in shape)
        size = height, width
    area, usual = math.prod(size), SIDES[Locator] ** 2
    if isinstance(classifier, Locator) and "images" not in classifier.given() and area > usual:
        # Every view's features stay in memory.
        classifier = classifier.replace(images=max(2, classifier.images * usual // area))
    return recipe.replace(classifier=classifier, data=recipe.data.replace(size=size))


def _anchor(sizes: list[tuple[int, int]]) -> Anchor | None:
    """The length that varies least, if one size would distort many of the photos."""
    aspects = sorted(width / height for height, width in sizes)
    if aspects[-1 - len(sizes) // 10] < MIXED_SHAPES * aspects[len(sizes) // 10]:
        return None
    anchors: tuple[Anchor, ...] = get_args(Anchor)
    return min(anchors, key=lambda a: pstdev(math.log(anchored(a, *size)) for size in sizes))


def _mean_shape(sizes: list[tuple[int, int]], anchor: Anchor) -> list[float]:
    """Of the photos once their anchors are equal, so that they have its area on average."""
    return [fmean(size[axis] / anchored(anchor, *size) for size in sizes) for axis in (0, 1)]
