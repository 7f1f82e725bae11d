"""Boxes go in, through the transforms and generators, and out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from defaug import (
    Augmenter,
    Batch,
    Defect,
    Defects,
    Generator,
    GeneratorModel,
    InputError,
    Recipe,
    TrainingError,
    load_images,
)
from support import boards, defaug_cli, read_csv

NATIVE = {"size": "native"}
STILL = {"use": "classical", "brightness": [1, 1], "copies": 3}


def painted(path):
    """The boxes of the white and the black rectangle in an image."""
    pixels = cv2.imread(str(path), 0)
    found = {"bright": pixels > 250, "dark": pixels < 5}
    return {
        name: cv2.boundingRect(mask.view(np.uint8)) for name, mask in found.items() if mask.any()
    }


def annotated(folder):
    coco = COCO(folder / "_annotations.coco.json")
    for number, image in coco.imgs.items():
        items = coco.imgToAnns[number]
        yield (
            folder / image["file_name"],
            {coco.cats[a["category_id"]]["name"]: a["bbox"] for a in items},
        )


@pytest.mark.parametrize(
    ("options", "slack"),
    [
        ({"shift": 12}, 0),
        ({"rotation": 40}, 3),
        ({"kornia": [{"use": "RandomAffine", "degrees": 20, "padding_mode": "border"}]}, 3),
    ],
)
def test_every_box_comes_out_where_its_pixels_went(tmp_path, options, slack):
    boxes = boards(tmp_path / "b")
    result = Recipe(data=NATIVE, expand=[STILL | options]).run(tmp_path / "b")
    defaug_cli("export", result.folder, "--coco", "coco")
    sides = {Path(row["image"]).stem: row["split"] for row in read_csv(result.folder / "split.csv")}
    real, checked = {}, Counter()
    for side in ("train", "val", "test"):
        for path, found in annotated(Path("coco", side)):
            if "synthetic" not in path.name:
                real[stem := path.name.partition("-")[0]] = side
                assert cv2.imread(str(path), 0).shape == (60 + 2 * (int(stem) % 2), 80)
                assert found == {n: [x, y, r - x, b - y] for n, (x, y, r, b) in boxes[stem]}
            for name, box in painted(path).items():
                assert found[name] == pytest.approx(box, abs=slack + 1e-6)
                checked[name] += "synthetic" in path.name
    assert real == sides
    assert min(checked.values()) >= 8


@pytest.mark.parametrize("form", ["coco", "yolo", "yolo-polygons"])
def test_an_exported_set_reads_back_with_its_sides_and_its_synthetic_images(tmp_path, form):
    boards(tmp_path / "b")
    result = Recipe(data=NATIVE, expand=[STILL]).run(tmp_path / "b")
    result.export_dataset("out", form)
    again = Recipe(data=NATIVE).run("out")
    assert (again.record.dataset, again.record.sides) == (
        result.record.dataset,
        result.record.sides,
    )
    with pytest.raises(InputError, match="--overwrite"):
        Recipe(data=NATIVE, seed=1).run(tmp_path / "b").export_dataset("out", form)


def test_a_gans_images_never_pass_for_backgrounds(tmp_path):
    boards(tmp_path / "b")
    gan = {"use": "dcgan", "steps": 2, "width": 8, "samples": 2}
    result = Recipe(data={"size": 32}, expand=[gan]).run(tmp_path / "b")
    assert "2 " in defaug_cli("export", result.folder, "--yolo", "yolo").stderr
    made = load_images("yolo").of_origin("generated")
    assert made.labels.tolist() == [made.good] * 2
    assert len(result.dataset.for_detection()) == len(result.dataset) - 2


class Stamps(GeneratorModel):
    def fit(self, images, context):
        self.host = images.of_class(images.good)

    def sample(self, labels, context):
        pixels = self.host.source(0).pixels.repeat(len(labels), 1, 1, 1)
        pixels[..., 5:9, 20:30] = 0
        defects = [Defects(pixels.shape[2:], [Defect(1, (20, 5, 30, 9))])] * len(labels)
        return Batch(
            pixels, labels, defects=defects, made_from=[[self.host.rows[0].id]] * len(labels)
        )


class Stamp(Generator):
    name = "stamp"

    def build(self, spec, classes):
        return Stamps()


def test_another_packages_generator_returns_labelled_defects_at_the_photos_size(tmp_path):
    boards(tmp_path / "b")
    result = Recipe(data=NATIVE, expand=[Stamp(per="all", samples=2, keep_weights=False)])
    made = result.run(tmp_path / "b").dataset.of_origin("generated").of_class(0)
    assert [(d.label, d.box) for row in made.rows for d in row.defects()] == [
        (1, (20, 5, 30, 9))
    ] * 2
    assert made[0][0].shape[2] == 80
    assert len(made.rows[0].made_from) == 1


def test_generated_images_of_chosen_classes_name_their_donor_and_host(tmp_path, monkeypatch):
    monkeypatch.setattr("defaug_plugins.generators.transplant.model.ON_A_DONOR", 0)
    boxes = boards(tmp_path / "b")
    transplant = {"use": "transplant", "samples": 2, "tries": 2}
    result = Recipe(data={"size": [60, 80]}, expand=[transplant]).run(tmp_path / "b")
    arguments = "--count", 3, "--out", "more", "--format", "coco", "--class", "bright"
    assert defaug_cli("generate", result.folder, *arguments).exit_code == 0
    files = {row.id: row.photo.path.stem for row in load_images(tmp_path / "b").rows}
    rows = read_csv(Path("more/manifest.csv"))
    assert [
        (row["label"], bool(boxes[files[row["donor"]]]), boxes[files[row["host"]]]) for row in rows
    ] == [("bright", True, [])] * 3
    assert [list(found) for _, found in annotated(Path("more/train"))] == [["bright"]] * 3


@pytest.mark.parametrize("use", ["patch-synthesis", "fewshot-gan"])
def test_generators_that_redraw_a_photo_keep_each_defects_class(tmp_path, use, tiny_weights):
    boards(tmp_path / "b")
    small = {"steps": 1, "model": "test_resnet", "weights": tiny_weights / "test_resnet"}
    options = small if use == "fewshot-gan" else {}
    result = Recipe(data={"size": [48, 64]}, expand=[{"use": use, "samples": 4} | options])
    made = result.run(tmp_path / "b").dataset.of_origin("generated").of_class(0)
    assert {d.label for row in made.rows for d in row.defects()} == {0, 1}
    assert all(len(row.made_from) == 1 for row in made.rows)


def test_an_augmenter_that_leaves_the_boxes_behind_never_gives_wrong_ones(tmp_path):
    class Careless(Augmenter):
        name = "careless"

        def build(self, spec):
            return lambda b: replace(b, pixels=b.pixels.flip(3), masks=b.masks.flip(3))

    boards(tmp_path / "b")
    with pytest.raises(TrainingError, match="moved the masks but not the defects"):
        Recipe(expand=[Careless()]).run(tmp_path / "b")
    for labels in tmp_path.glob("b/labels/*"):
        labels.write_text(labels.read_text().partition("\n")[0])
    for row in Recipe(data=NATIVE, expand=[Careless()]).run(tmp_path / "b").dataset.rows:
        assert np.array_equal(row.defects().union(), row.pixels.at()[0] == 255)


def test_a_torchvision_detector_trains_on_a_runs_dataset(tmp_path):
    boards(tmp_path / "b")
    dataset = Recipe(data=NATIVE).run(tmp_path / "b").dataset.for_detection()
    assert dataset.classes == ("background", "bright", "dark")
    images, targets = zip(dataset[0], dataset[len(dataset) - 1], strict=True)
    assert [target["labels"].tolist() for target in targets] == [[1, 2], []]
    assert images[0][0][targets[0]["masks"][0].bool()].min() == 1
    detector = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=3)
    assert all(map(torch.isfinite, detector(list(images), list(targets)).values()))
