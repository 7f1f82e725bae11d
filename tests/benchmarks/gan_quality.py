"""Train a ResNet-18 on each GAN's images alone, and on the 30 real photos a class behind them."""

from dataclasses import replace
from pathlib import Path

import click
import torch

from defaug import Recipe
from defaug.measure.execute import execute
from defaug.pictures import grid, write_png
from defaug.plan.prepare import prepare


def macro_f1(plan, images):
    recipe = plan.recipe.replace(
        expand=[], metrics=["classification"], classifier={"use": "timm", "steps": 200}
    )
    outcome = execute(replace(plan, recipe=recipe, sides=replace(plan.sides, train=images)))
    return outcome.scores["classification"].values["macro_f1"]


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("gans", nargs=-1)
@click.option("--seed", default=0)
@click.option("--sheets", type=Path, help="A folder for pictures of the samples.")
def main(photos, gans, seed, sheets):
    data = {"path": photos, "size": 64, "find_parts": False}
    for gan in gans or ("dcgan", "wgan-gp", "resb-ham-dcgan"):
        plan = prepare(
            Recipe(data=data, split={"shots": 30}, expand=[gan], metrics=["copying"], seed=seed)
        )
        outcome = execute(plan)
        made = outcome.images.where(lambda row: row.origin == "generated")
        real, generated = macro_f1(plan, plan.sides.train), macro_f1(plan, made)
        copying = outcome.scores["copying"].values
        print(
            f"{gan}: {outcome.seconds['fitting generators']:.0f} s on {torch.get_num_threads()} "
            f"threads, real {real:.1%}, generated {generated:.1%}, ratio {generated / real:.1%}, "
            f"copied {copying['copied']:.1%}, variety {copying['variety']:.2f}",
            flush=True,
        )
        if sheets:
            rows = [
                made.of_class(label).batch(range(12)).pixels for label in range(len(made.classes))
            ]
            write_png(sheets / f"{gan}.png", grid(torch.cat(rows), 12))


if __name__ == "__main__":
    main()
