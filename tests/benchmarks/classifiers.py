"""Macro-F1 of recipes and their rivals on the same splits. The first name is the reference.

The rivals are `dinov2`, a frozen DINOv2-S at 224 px with logistic regression on its class token,
and `resnet18`, fine-tuned at 192 px with balanced batches, flips, shifts and brightness.
"""

import time
from statistics import fmean

import click
from sklearn.linear_model import LogisticRegression

from defaug import Recipe
from defaug.run.execute import execute
from defaug.run.plan import prepare
from defaug.study.statistics import Answers, macro_f1, paired_gain
from defaug_plugins import Probe

RIVALS = {
    "dinov2": Recipe(data={"size": 224}),
    "resnet18": Recipe(data={"size": 192}, online=["classical"], classifier="timm"),
}


def answers(name, settings):
    plan = prepare((RIVALS.get(name) or Recipe.load(name)).set(settings))
    train, test = plan.sides.train, plan.sides.test
    if name == "dinov2":
        model = Probe().build(train.spec, len(train.classes))
        known, new = (model.features(images)[:, -384:].numpy() for images in (train, test))
        regression = LogisticRegression(max_iter=2000, class_weight="balanced")
        predicted = regression.fit(known, train.labels.numpy()).predict(new)
    else:
        predicted = execute(plan).probabilities.argmax(1).numpy()
    return Answers([row.group for row in test.rows], test.labels.numpy(), predicted)


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("names", nargs=-1, required=True)
@click.option("--shots", type=int, multiple=True, help="Photos a class. Otherwise, half the parts.")
@click.option("--repeats", default=5)
def main(photos, names, shots, repeats):
    for count in shots or [None]:
        split = {"shots": count} if count else {"val": 0, "test": 0.5}
        settings = {"data.path": photos, "data.find_parts": not count, "split": split}
        reference = None
        for name in names:
            start = time.perf_counter()
            mine = [answers(name, settings | {"seed": seed}) for seed in range(repeats)]
            reference = reference or mine
            scores = [100 * macro_f1(repeat) for repeat in mine]
            gain, interval, verdict = paired_gain(mine, reference)
            ratio = (100 - fmean(scores)) / (100 - fmean(scores) + 100 * gain)
            print(
                f"{split} {name}: {fmean(scores):.1f} {[round(s, 1) for s in scores]}, gain "
                f"{100 * gain:+.1f} {[round(100 * end, 1) for end in interval or ()]} {verdict}, "
                f"error ratio {ratio:.2f}, {time.perf_counter() - start:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
