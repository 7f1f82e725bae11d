import shutil

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from defaug import Recipe, Split, load_images
from defaug.split.sides import divide
from support import read_csv, save, texture, tiny_recipe


def test_the_set_opens_in_torchvision_and_as_a_dataset(finished):
    folder = ImageFolder(finished.folder / "dataset")
    assert folder.classes == finished.record.classes
    assert len(folder) == len(finished.dataset) == sum(finished.record.dataset.values())
    pixels, labels = next(iter(DataLoader(finished.dataset, batch_size=3)))
    assert (pixels.shape, labels.dtype) == ((3, 1, 32, 32), torch.long)


def test_read_back_synthetic_images_are_known_and_never_held_out(finished):
    photos = load_images(finished.folder)
    origins = [row.origin for row in photos.rows]
    assert {o: origins.count(o) for o in origins} == finished.record.dataset
    sides = divide(photos, Split(test=0.3), 1)
    held = [*sides.val.rows, *sides.test.rows]
    assert {row.origin for row in held} == {"real"}
    assert sides.train.sources.isdisjoint(frozenset().union(*(row.sources for row in held)))
    assert len(divide(photos, Split(val=0, test=0), 1).train) == len(photos)


def test_a_synthetic_image_copied_among_real_photos_is_still_known(finished, photos):
    shutil.copy(next((finished.folder / "dataset/dark").glob("dcgan-*")), photos / "dark")
    sides = divide(load_images(photos), Split(), 0)
    assert len(sides.train) + len(sides.val) + len(sides.test) == 16
    assert "1 synthetic images were left out" in sides.notes[0]


def test_depth_and_masks_are_kept_outside_the_class_folders(tmp_path):
    pixels, mask = texture(0).astype(np.uint16) << 4, np.zeros((48, 48), np.uint8)
    pixels[20:26, 8:14], mask[20:26, 8:14] = 4095, 255
    save(tmp_path / "p/a/x.tif", pixels)
    save(tmp_path / "p/a/x_mask.png", mask)
    result = Recipe(data={"size": 48}, expand=[{"use": "classical", "brightness": [1, 1]}]).run(
        tmp_path / "p"
    )
    rows = read_csv(result.folder / "dataset/manifest.csv")
    assert len(rows) == len(list((result.folder / "dataset").rglob("*.png"))) == 5
    for row in rows:
        image, found = (
            cv2.imread(result.folder / top / row["image"], -1) for top in ("dataset", "masks")
        )
        assert np.array_equal(image == 4095, found == 255)
    assert result.dataset.has_masks


@pytest.mark.parametrize("label", ["=1+1", "<b>x", "../x", "CON"])
def test_a_hostile_label_stays_text_and_inside_the_folder(photos, tmp_path, label):
    lines = (f"{p},{label if p.parent.name == 'dark' else 'fine'}" for p in photos.rglob("*.png"))
    (tmp_path / "t.csv").write_text("\n".join(["image,label", *lines]))
    result = tiny_recipe(expand=[]).run(tmp_path / "t.csv", tmp_path / "deep/out")
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    assert len(ImageFolder(result.folder / "dataset").classes) == 2
    assert not any(row["label"].startswith("=") for row in read_csv(result.folder / "split.csv"))
    assert "<b>x" not in result.report.read_text("utf-8") + result._repr_html_()
    for again in ("split.csv", "dataset"):
        assert set(load_images(result.folder / again).classes) == {label, "fine"}


def test_images_made_from_another_shot_of_a_held_out_part_do_not_train(photos):
    (photos / "first.csv").write_text("image,label,group\ndark/dark0.png,a,p0\ndark/dark1.png,a,p1")
    recipe = Recipe(split={"val": 0, "test": 0}, expand=[{"use": "classical", "copies": 1}])
    made = sorted((recipe.run(photos / "first.csv").folder / "dataset").rglob("*.synthetic.png"))
    lines = ["image,label,group,split", "dark/dark2.png,a,p0,train", "dark/dark3.png,a,P1,test"]
    (photos / "second.csv").write_text("\n".join([*lines, *(f"{path},a,," for path in made)]))
    train = divide(load_images(photos / "second.csv"), Split(), 0).train
    assert [r.photo.derivation.parts for r in train.rows if r.origin != "real"] == [{"p0"}]
