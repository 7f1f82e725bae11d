import shutil
from collections import defaultdict
from itertools import product

import cv2
import numpy as np
import pytest
from PIL import Image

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


def parts_of(photos, truth):
    """The parts that were found, each as the set of true parts in it."""
    found = defaultdict(set)
    for row in photos.rows:
        found[row.group].add(truth[row.photo.path])
    return sorted(map(sorted, found.values()))


@pytest.mark.parametrize("size", [(128, 128), (41, 67), (300, 200)])
@pytest.mark.parametrize("is_named", [False, True])
def test_flipped_and_turned_copies_stay_together_whatever_their_names(tmp_path, size, is_named):
    names, truth = iter(np.random.default_rng(0).permutation(48)), {}
    for part, turn in product(range(6), range(8)):
        turned = np.rot90(texture(part, size), turn)[:, :: 1 if turn < 4 else -1]
        path = tmp_path / f"p/{'ab'[part % 2]}/{next(names)}.{'jpg' if turn else 'png'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(turned).save(path, quality=75)
        truth[path] = part
    photos = load_images(tmp_path / "p", group_pattern=r"\d+" if is_named else None)
    assert parts_of(photos, truth) == [[part] for part in range(6)]


def test_a_long_burst_is_one_part(tmp_path):
    chance, truth = np.random.default_rng(0), {}
    for part, frame in product(range(4), range(70)):
        top, left = chance.integers(0, 6, 2)
        pixels = texture(part, (102, 102))[top:, left:][:96, :96] + chance.normal(0, 1.5, (96, 96))
        path = tmp_path / f"p/{'ab'[part % 2]}/{4 * frame + part}.png"
        truth[save(path, pixels.clip(0, 255).astype(np.uint8))] = part
    assert parts_of(load_images(tmp_path / "p"), truth) == [[part] for part in range(4)]


@pytest.mark.parametrize(("fixtures", "radius"), [(1, 50), (2, 50), (3, 8), (6, 35)])
def test_parts_on_a_few_shared_backdrops_stay_apart(tmp_path, fixtures, radius):
    disc = cv2.circle(np.zeros((140, 140), np.uint8), (70, 70), radius, 1, -1)
    for part in range(30):
        pixels = np.where(
            disc, texture(part, disc.shape), texture(900 + part % fixtures, disc.shape)
        )
        pixels = pixels + np.random.default_rng(part).normal(0, 1.5, disc.shape)
        save(tmp_path / f"p/{'ab'[part // 15]}/{part}.png", pixels.clip(0, 255).astype(np.uint8))
    assert len(set(groups(load_images(tmp_path / "p")).values())) == 30


@pytest.mark.parametrize("is_borne_out", [True, False])
def test_a_field_of_the_names_is_the_part_only_if_the_pixels_agree(tmp_path, is_borne_out):
    truth = {}
    for part, shot in product(range(12), range(5)):
        # Most of a part's photos are faintly alike, and its last is like no other.
        shared = part if is_borne_out and shot < 4 else 500 + 5 * part + shot
        pixels = 0.4 * texture(shared, (96, 96)) + 0.6 * texture(100 + 5 * part + shot, (96, 96))
        path = tmp_path / f"p/a/cam1_{1000 + 12 * shot + part}_{part}x.png"
        truth[save(path, pixels.astype(np.uint8))] = part
    assert len(parts_of(load_images(tmp_path / "p"), truth)) == (12 if is_borne_out else 60)


def test_each_sub_folder_of_a_class_is_a_guessed_part(tmp_path):
    for part, view in product(range(12), range(3)):
        save(tmp_path / f"p/{'ab'[part % 2]}/SN{part}/{view}.png", texture(3 * part + view))
    found = {row.group for row in load_images(tmp_path / "p").rows}
    assert len(found) == 12
    assert all(part.startswith("guessed:") for part in found)


def test_a_part_in_the_corner_of_its_classs_own_fixture_stays_apart(tmp_path):
    for part in range(20):
        pixels = texture(900 + part % 2, (240, 320))
        pixels[5:75, 5:75] = texture(part, (70, 70))
        save(tmp_path / f"p/{'ab'[part % 2]}/{part}.png", pixels)
    assert len(set(groups(load_images(tmp_path / "p")).values())) == 20


def test_more_copies_than_there_are_turns_stay_together(tmp_path):
    for part, copy in product(range(5), range(14)):
        path = tmp_path / f"p/a/{14 * part + copy}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rot90(texture(part, (96, 96)), copy)).save(path, quality=95 - copy)
    assert len(set(groups(load_images(tmp_path / "p", group_pattern=r"\d+")).values())) == 5
