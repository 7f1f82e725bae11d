"""Follow the README and the docs in an empty folder, with few photos and few steps."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from defaug import Context
from defaug.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("recipes", "comparing", "deployment", "synthesis", "plugins")),
]
BRIEF = "data.size=32 expand.dcgan.steps=3 expand.dcgan.samples=12 classifier.steps=3"
SMALL = {
    "defaug recipe run auto": "data.size=56 split.folds=2",
    "defaug recipe run synthesize": "expand.0.samples=4",
    "defaug recipe run examples": "expand.0.steps=30 expand.0.samples=4 classifier.steps=3",
    "defaug recipe compare": BRIEF,
    "defaug recipe sweep": "data.size=32 expand=[] metrics=[] classifier.steps=3",
}
# `run` installs and tests, and tries the quickstart.
DONE_ALREADY = ("pip install . ", 'pip install -e ".[dev]"')


def shell(block):
    for line in block.replace("\\\n", " ").splitlines():
        if (command := shlex.split(line, comments=True)) and not line.startswith(DONE_ALREADY):
            settings = next((small for start, small in SMALL.items() if line.startswith(start)), "")
            command += [f"--set={setting}" for setting in settings.split()]
            print("$", shlex.join(command), flush=True)
            subprocess.run(command, check=True)


def main(folder):
    os.chdir(folder)
    registry().sample("gears")(gears := Path("gears"))
    for name in ("normal", "scratch"):
        Path("photos", name).mkdir(parents=True)
        for path in sorted((gears / name).iterdir())[:8]:
            shutil.copy(path, Path("photos", name))
    shutil.copytree(gears / "stain", "new-photos")
    shutil.copy(path, "photo.png")
    for name in ("normal", "scratch"):
        Path("labelled-photos", name).mkdir(parents=True)
        for path in sorted((gears / name).iterdir())[8:14]:
            shutil.copy(path, Path("labelled-photos", name))
    shutil.copytree("photos/scratch", "boards/images")
    Path("boards/labels").mkdir()
    Path("boards/data.yaml").write_text("names: [scratch]")
    for path in Path("boards/images").iterdir():
        Path(f"boards/labels/{path.stem}.txt").write_text("0 0.5 0.5 0.4 0.3")
    for path in Path("photos/normal").iterdir():
        shutil.copy(path, Path("boards/images", f"good-{path.name}"))
        Path(f"boards/labels/good-{path.stem}.txt").touch()
    shutil.copytree(ROOT / "examples", "examples")
    steps = Context.steps
    Context.steps = lambda self, total, state: steps(self, min(total, 3), state)
    for page in PAGES:
        text = (ROOT / page).read_text("utf-8")
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "sh":
                shell(block)
            else:
                shutil.rmtree("runs/verdict", ignore_errors=True)  # the shell's twin wrote it
                exec(block.replace("size=128", "size=32"), {"__name__": "manual"})


if __name__ == "__main__":
    main(sys.argv[1])
