"""Image metrics for any two sets of images."""

import os
from collections.abc import Sequence
from dataclasses import replace

from defaug.data.load import Photos, load_images
from defaug.data.options import Data
from defaug.data.working_size import spec_of
from defaug.errors import InputError, suggest
from defaug.interfaces.component import Setup
from defaug.interfaces.evidence import Evidence
from defaug.interfaces.metric import Metric, Score
from defaug.measure.execute import measure
from defaug.plan.plan import Plan, named
from defaug.plan.prepare import check_plugins
from defaug.recipe.model import RecipeValue
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.samples.images import Images
from defaug.split.sides import Sides

Source = Photos | str | os.PathLike[str]


def score(
    real: Source, synthetic: Source, metrics: Sequence[Metric], device: str = "auto"
) -> dict[str, Score]:
    """Both sets are compared at one size: the synthetic images' own, unless they come loaded."""
    runtime = Runtime.choose(device)
    for metric in metrics:
        if "classifier" in metric.needs():
            raise InputError(f"'{metric.name}' needs a classifier, so it belongs in a recipe.")
    if not isinstance(synthetic, Photos):
        synthetic = load_images(synthetic, find_parts=False)
        sizes = {row.size for row in synthetic.rows}
        height, width = (
            min(1024, max(16, n)) for n in (sizes.pop() if len(sizes) == 1 else (128, 128))
        )
        size = height, width
    else:
        size = synthetic.spec.size
    real = real if isinstance(real, Photos) else load_images(real, size=size)

    spec = spec_of(real.rows, Data(), size)
    photos = Images(spec, real.classes, real.of_origin("real").rows, real.good)
    if not photos.rows:
        raise InputError(f"{real.options.path}: holds only synthetic images.")
    made = synthetic.of_origin("generated").rows or synthetic.rows
    if len(synthetic.classes) == 1 and synthetic.classes[0] not in real.classes:
        # A plain folder has no classes to match, so each side is taken as a whole.
        photos = Images(
            spec, ("all",), tuple(replace(row, label=0, marks=None) for row in photos.rows)
        )
        labels = [0]
    else:
        for name in {synthetic.classes[row.label] for row in made} - set(real.classes):
            raise InputError(
                f"{real.options.path}: has no class '{name}'. {suggest(name, real.classes)}"
            )
        labels = [real.classes.index(n) if n in real.classes else 0 for n in synthetic.classes]
    generated = photos.with_rows(
        replace(row, label=labels[row.label], group="", marks=None) for row in made
    )

    nothing = photos.with_rows([])
    check_plugins({f"metrics.{i}": m for i, m in enumerate(metrics)}, Setup(photos, len(generated)))
    plan = Plan(RecipeValue(), Sides(photos, nothing, nothing, real, (), ()), runtime)
    evidence = Evidence(photos, generated, nothing, Context(runtime))
    return {name: measure(plan, metric, evidence) for name, metric in named(metrics).items()}
