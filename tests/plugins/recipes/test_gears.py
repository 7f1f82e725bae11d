import cv2
import numpy as np
import pytest

from defaug_plugins.recipes.gears import render_gears

DEFECTS = ["stain", "scratch", "circle", "breakage"]


@pytest.fixture(scope="module")
def gears(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gears") / "new"
    render_gears(folder)
    return folder


def read(gears, name, suffix=""):
    paths = [gears / name / f"rendered_{name}_{n:02}{suffix}.png" for n in range(24)]
    return np.stack([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths])


def test_each_class_holds_distinct_grey_images_with_masks(gears):
    assert {path.name for path in gears.iterdir()} == {"README.txt", "normal", *DEFECTS}
    for name in ["normal", *DEFECTS]:
        assert len(list((gears / name).iterdir())) == 48
        assert read(gears, name).shape == read(gears, name, "_mask").shape == (24, 128, 128)
        assert len({image.tobytes() for image in read(gears, name)}) == 24


def test_the_folder_says_that_it_is_rendered(gears):
    assert "not photographs" in (gears / "README.txt").read_text()


def test_normal_gears_have_empty_masks(gears):
    assert not read(gears, "normal", "_mask").any()


@pytest.mark.parametrize("name", DEFECTS)
def test_a_mask_marks_a_large_dark_defect(gears, name):
    for image, mask in zip(read(gears, name), read(gears, name, "_mask"), strict=True):
        assert set(np.unique(mask)) == {0, 255}
        assert (mask > 0).mean() > 0.01
        assert image[mask > 0].mean() < 0.5 * np.percentile(image, 85)


def test_rendering_repeats_exactly(gears, tmp_path):
    render_gears(tmp_path)
    for path in gears.rglob("*.png"):
        assert (tmp_path / path.relative_to(gears)).read_bytes() == path.read_bytes()
