"""The rawhide paper's study, scaled down to finish within 30 minutes on 2 cores."""

from pathlib import Path

import click

from defaug_plugins import rawhide_study

SMALL = {
    "data.size": 32,
    "expand.0.width": 64,
    "expand.0.batch_size": 16,
    "expand.0.epochs": 300,
    "expand.0.samples": 60,
    "metrics.is.features": "resnet18.a1_in1k",
    "metrics.fid.features": "resnet18.a1_in1k",
}


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("out", type=Path)
@click.option("--parts", default=20, help="Training parts for each class.")
@click.option("--repeats", default=2)
def main(photos: str, out: Path, parts: int, repeats: int) -> None:
    study = rawhide_study().set(SMALL | {"split.shots": parts})
    print(study.run(photos, out, repeats=repeats))


if __name__ == "__main__":
    main()
