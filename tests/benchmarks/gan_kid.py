"""Each GAN's KID after equal training time, against unseen photos, on DINOv2's features.

No GAN trains on DINOv2. The figure is the mean over the classes.
"""

from pathlib import Path
from statistics import fmean

import click
import torch

from defaug import Recipe
from defaug.documents import parse_yaml
from defaug.measure.execute import execute
from defaug.pictures import grid, write_png
from defaug.plan.prepare import prepare
from defaug_plugins import Probe
from defaug_plugins.metrics.distances import kernel_distance

SAMPLES = 50


def kid(judge, images, unseen):
    def features(some, label):
        return judge.features(some.of_class(label).take(range(SAMPLES)))[:, -384:].double()

    labels = images.labels.unique().tolist()
    return fmean(kernel_distance(features(images, n), features(unseen, n))[0] for n in labels)


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("gans", nargs=-1)
@click.option("--minutes", default=3.0)
@click.option("--size", default=128)
@click.option("--shots", default=SAMPLES)
@click.option("--seed", default=100)
@click.option("--sheets", type=Path, help="A folder for pictures of the samples.")
def main(photos, gans, minutes, size, shots, seed, sheets):
    data = {"path": photos, "size": size, "find_parts": False}
    for gan in gans or ("fewshot-gan", "dcgan", "wgan-gp", "resb-ham-dcgan"):
        recipe = Recipe(data=data, split={"shots": shots}, expand=parse_yaml(gan, gan), seed=seed)
        # No fit may end early, or lower its rates early, for want of steps.
        budget = {"expand.0.minutes": minutes, "expand.0.steps": 100_000}
        plan = prepare(recipe.set(budget | {"expand.0.samples": SAMPLES, "metrics": ["copying"]}))
        outcome, sides = execute(plan), plan.sides
        made, copying = outcome.images.of_origin("generated"), outcome.scores["copying"].values
        judge = Probe().build(made.spec, len(made.classes))
        print(
            f"{gan}: {outcome.generators[0].record.stopped[0]} steps, KID "
            f"{kid(judge, made, sides.test):.1f}, copied {copying['copied']:.1%} (unseen photos "
            f"{copying['reference']:.1%}), variety {copying['variety']:.2f}",
            flush=True,
        )
        if sheets:
            rows = [made.of_class(n).batch(range(10)).pixels for n in range(len(made.classes))]
            write_png(sheets / f"{recipe.expand[0].name}.png", grid(torch.cat(rows), 10))


if __name__ == "__main__":
    main()
