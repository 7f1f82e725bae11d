"""The gear paper's study, scaled down to finish within 30 minutes on 2 cores."""

from pathlib import Path

import click

from defaug_plugins import gear_study

SMALL = {
    "data.size": 32,
    "expand.dcgan.width": 64,
    "expand.dcgan.epochs": 8,
    "expand.dcgan.samples": 20,
    "expand.classical.shift": 1,
    "expand.classical.copies": 2,
    "classifier.epochs": 6,
    # The paper's rate is for five times as many steps.
    "expand.dcgan.learning_rate": 5e-4,
    "expand.dcgan.critic_learning_rate": 5e-4,
}


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("out", type=Path)
@click.option("--parts", default=10, help="Training parts for each class.")
@click.option("--repeats", default=3)
def main(photos: str, out: Path, parts: int, repeats: int) -> None:
    study = gear_study().set(SMALL | {"split.shots": parts})
    print(study.run(photos, out, repeats=repeats))


if __name__ == "__main__":
    main()
