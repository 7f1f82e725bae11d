"""Seconds for each command, start-up included, and for its Python twin, on made-up photos.

Each side has a cache of its own, and the commands run in the order shown. The recipe is brief, so
that the time is defaug's own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from timing import seconds, write_photos

import defaug
from defaug.data.audit import audit
from defaug.data.load import survey
from defaug.runtime.progress import console
from defaug_plugins import SSIM

RECIPE = """
data: {path: ../photos, size: 64}
expand: [{use: dcgan, steps: 10, width: 32, samples: 25}]
online: [classical]
classifier: {use: lenet, steps: 20}
"""


def twins(count):
    def recipe():
        return defaug.Recipe.load("recipe.yaml")

    def run():
        return defaug.Result("run")

    return {
        "data check ../photos": lambda: audit(survey(defaug.Data(path="../photos"))),
        "recipe run recipe.yaml --out run": lambda: recipe().run(out="run"),
        "recipe run recipe.yaml --out run --seed 0": lambda: recipe().run(out="run"),
        "recipe compare recipe.yaml recipe2.yaml --repeats 2 --out study": lambda: defaug.compare(
            {"a": recipe(), "b": recipe().replace(expand=[])}, out="study", repeats=2
        ),
        f"generate run --count {count // 4} --out more": lambda: run().generate(count // 4, "more"),
        "score ../photos more --metric ssim": lambda: defaug.score("../photos", "more", [SSIM()]),
        "predict run ../photos --csv out.csv": lambda: list(run().predict("../photos")),
        "evaluate run ../photos": lambda: run().evaluate("../photos"),
        "export run --onnx model.onnx": lambda: run().export("model.onnx"),
    }


def enter(folder):
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    os.environ["DEFAUG_CACHE"] = str(folder / "cache")
    Path("recipe.yaml").write_text(RECIPE)
    Path("recipe2.yaml").write_text(defaug.Recipe.load("recipe.yaml").replace(expand=[]).to_yaml())


def shell(command):
    line = [sys.executable, "-m", "defaug", *command.split()]
    return lambda: subprocess.run(line, check=True, capture_output=True)


@click.command(help=__doc__)
@click.argument("counts", nargs=-1, type=int)
def main(counts):
    console.quiet = True
    for count in counts or (50, 2000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            write_photos(Path(scratch, "photos"), count)
            for command, twin in twins(count).items():
                enter(Path(scratch, "shell"))
                in_shell = seconds(shell(command))
                enter(Path(scratch, "python"))
                print(
                    f"{count} {command}: {in_shell:.1f} s, Python {seconds(twin):.1f} s", flush=True
                )
            os.chdir(Path(scratch).parent)


if __name__ == "__main__":
    main()
