import shutil

import cv2
import numpy as np
import pytest

from defaug import InputError, load_images
from support import save, texture


def groups(photos):
    return {row.photo.path.stem: row.group for row in photos.rows}


def test_exposures_shifts_and_copies_of_a_part_are_one_group(tmp_path):
    for part in range(12):
        surface = texture(part, (140, 140))
        shots = [surface[:128, :128], surface[5:133, 9:137] * 0.6, surface[3:125, :130] * 1.3]
        for shot, pixels in enumerate(shots):
            save(
                tmp_path / f"p/a/{'xyz'[shot]}{chr(97 + part)}.jpg",
                pixels.clip(0, 255).astype(np.uint8),
            )
    found = groups(load_images(tmp_path / "p"))
    assert len(set(found.values())) == 12
    assert all(found[name] == found[f"x{name[1]}"] for name in found)


def test_a_resized_copy_is_grouped(photos):
    save(photos / "dark/large.png", cv2.resize(texture(0, level=70), (96, 96)))
    found = groups(load_images(photos))
    assert found["large"] == found["dark0"]


def test_different_parts_in_one_fixture_stay_apart(tmp_path):
    fixture = texture(999, (128, 128)).astype(float)
    cv2.circle(fixture, (64, 64), 40, 200, -1)
    for part in range(30):
        grain = np.random.default_rng(part).normal(0, 3, fixture.shape)
        save(tmp_path / f"p/a/{part}.png", (fixture + grain).clip(0, 255).astype(np.uint8))
    assert len(set(groups(load_images(tmp_path / "p")).values())) == 30


def test_the_rendered_gears_do_not_collapse():
    photos = load_images("sample:gears")
    assert len({row.group for row in photos.rows}) > 0.85 * len(photos)


@pytest.mark.parametrize(("stride", "parts"), [(1000, 24), (30, 48)])
def test_a_burst_is_one_part_only_if_the_counter_jumps_between_parts(tmp_path, stride, parts):
    for part in range(24):
        for shot, (seed, gain) in enumerate([(part, 1), (part, 0.7), (100 + part, 1)]):
            pixels = (texture(seed, (96, 96)) * gain).astype(np.uint8)
            save(tmp_path / f"p/a/shot_{stride * part + 10 * shot}.png", pixels)
    assert len(set(groups(load_images(tmp_path / "p")).values())) == parts


def test_a_file_managers_copy_is_a_relative_even_when_edited(photos):
    save(photos / "dark/dark0 (copy).png", texture(500))
    found = groups(load_images(photos))
    assert found["dark0 (copy)"] == found["dark0"] != found["dark1"]


def test_a_pattern_names_the_parts_and_must_match(photos):
    found = groups(load_images(photos, group_pattern=r"(\d)\.png"))
    assert found["dark3"] == found["light3"] == "3"
    with pytest.raises(InputError, match=r"does not match dark/dark0\.png"):
        load_images(photos, group_pattern="serial")


def test_identical_photos_join_even_parts_that_the_user_named_apart(photos):
    shutil.copy(photos / "dark/dark0.png", photos / "dark/twin.png")
    (photos / "t.csv").write_text(
        "image,label,group\ndark/dark0.png,a,1\ndark/twin.png,a,2\ndark/dark1.png,a,3"
    )
    assert groups(load_images(photos / "t.csv")) == {"dark0": "1", "twin": "1", "dark1": "3"}
