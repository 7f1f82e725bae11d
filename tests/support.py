"""Small data sets for tests."""

import csv

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from defaug import Recipe
from defaug.cli import main
from defaug.testing import images_from

__all__ = ["images_from"]
NEEDS_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_A_GPU)]


def texture(seed, size=(48, 48), level=128):
    """An 8-bit grey photo that resembles no other seed's."""
    noise = np.random.default_rng(seed).normal(size=size).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 1.2)
    return (level + 20 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def class_folders(root, count=8, classes=("dark", "light"), size=(48, 48)):
    """Classes that differ in brightness, so that a few steps tell them apart."""
    for label, name in enumerate(classes):
        for i in range(count):
            save(root / name / f"{name}{i}.png", texture(1000 * label + i, size, 70 + 60 * label))
    return root


def tiny_recipe(**changes):
    """A whole pipeline that runs in a second or so."""
    options = {
        "data": {"size": 32},
        "split": {"val": 0.2, "test": 0.25},
        "expand": [
            {"use": "dcgan", "steps": 3, "width": 16, "batch_size": 4, "samples": 4},
            {"use": "classical", "copies": 1, "shift": 2},
        ],
        "classifier": {"use": "lenet", "steps": 30, "batch_size": 8},
    }
    return Recipe(**options | changes)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """Every file's bytes, by its relative path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def defaug_cli(*arguments):
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


def boards(root, count=12, size=(60, 80)):
    """As YOLO. Two in three have a large bright defect and a small dark one, so `dark` is never
    a photo's label. Returns each photo's (class, box) pairs by its stem."""
    boxes = {}
    for number in range(count):
        height, width = size[0] + 2 * (number % 2), size[1]
        pixels, mine = texture(number, (height, width)), []
        if number % 3:
            mine = [
                ("bright", (10 + number, 12, 30 + number, 28)),
                ("dark", (55, 30 + number, 63, 36 + number)),
            ]
        lines = []
        for name, (left, top, right, bottom) in mine:
            pixels[top:bottom, left:right] = 255 if name == "bright" else 0
            centre = (left + right) / 2 / width, (top + bottom) / 2 / height
            values = *centre, (right - left) / width, (bottom - top) / height
            lines.append(f"{int(name == 'dark')} {' '.join(map(str, values))}\n")
        save(root / f"images/{number}.png", pixels)
        (root / "labels").mkdir(exist_ok=True)
        (root / f"labels/{number}.txt").write_text("".join(lines))
        boxes[str(number)] = mine
    (root / "data.yaml").write_text("names: [bright, dark]")
    return boxes


class Edited(torch.utils.data.Dataset):
    """The boxes of four edits of one frame. It is here so that a spawned worker can import it."""

    def __init__(self, synthesizer, frame):
        self.synthesizer, self.frame = synthesizer, frame

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.synthesizer(image=self.frame)["bboxes"]
