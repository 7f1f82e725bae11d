"""Macro-F1 of recipes and their rivals on the same splits, each set against the better rival.

The rivals are `dinov2`, a frozen DINOv2-S at 224 px with logistic regression on its class token,
and `resnet18`, fine-tuned for 400 steps with balanced batches, flips, shifts and brightness.
"""

import time
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from sklearn.linear_model import LogisticRegression

from defaug import Recipe
from defaug.measure.execute import execute
from defaug.measure.statistics import Answers, f1_of, paired_gain
from defaug.plan.prepare import prepare
from defaug_plugins import Probe

RIVALS = ("dinov2", "resnet18")


def recipe_of(name, resnet_size):
    if name == "resnet18":
        return Recipe(data={"size": resnet_size}, online=["classical"], classifier="timm")
    return Recipe(data={"size": 224}) if name == "dinov2" else Recipe.load(name)


def answer(name, recipe):
    plan = prepare(recipe)
    train, test = plan.sides.train, plan.sides.test
    if name == "dinov2":
        model = Probe().build(train.spec, len(train.classes))
        known, new = (model.features(images)[:, -384:].numpy() for images in (train, test))
        regression = LogisticRegression(max_iter=2000, class_weight="balanced")
        predicted = regression.fit(known, train.labels.numpy()).predict(new)
    else:
        predicted = execute(plan).judged.decided.numpy()
    return [row.group for row in test.rows], test.labels.numpy(), predicted


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("names", nargs=-1, required=True)
@click.option("--out", type=Path, required=True, help="Keeps this data's answers for a rerun.")
@click.option("--shots", type=int, multiple=True, help="Photos a class. Otherwise, half the parts.")
@click.option("--resnet-size", default=192)
@click.option("--first-seed", default=100, help="Seeds under 100 are for development.")
@click.option("--repeats", default=5)
def main(photos, names, out, shots, resnet_size, first_seed, repeats):
    out.mkdir(parents=True, exist_ok=True)

    def kept(name, count, seed):
        path = out / f"{Path(name).stem}-{count or 'half'}-{seed}.npz"
        if not path.exists():
            split = {"shots": count} if count else {"val": 0, "test": 0.5}
            settings = {"data.path": photos, "data.find_parts": not count, "split": split}
            start = time.perf_counter()
            found = answer(name, recipe_of(name, resnet_size).set(settings | {"seed": seed}))
            np.savez(path, *found)
            print(f"{path.stem}: {time.perf_counter() - start:.0f} s", flush=True)
        parts, truth, predicted = np.load(path).values()
        return Answers(parts.tolist(), truth, predicted)

    for count in shots or [None]:
        seeds = range(first_seed, first_seed + repeats)
        answers = {name: [kept(name, count, seed) for seed in seeds] for name in names}
        scores = {name: [100 * f1_of(one) for one in all_] for name, all_ in answers.items()}
        rival = max([n for n in names if n in RIVALS] or names[:1], key=lambda n: fmean(scores[n]))
        for name, mine in scores.items():
            gain, interval, verdict = paired_gain(answers[name], answers[rival])
            ratio = (100 - fmean(mine)) / (100 - fmean(scores[rival]))
            print(
                f"{count or 'half'} {name}: {fmean(mine):.1f} {[round(s, 1) for s in mine]}, over "
                f"{rival} {100 * gain:+.1f} {[round(100 * end, 1) for end in interval or ()]} "
                f"{verdict}, error ratio {ratio:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
