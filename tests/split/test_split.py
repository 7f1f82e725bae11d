from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from defaug import InputError, Split, load_images
from defaug.split.assign import assign_folds, assign_sides
from defaug.split.sides import divide
from support import class_folders, save, texture


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from("abcdefghijklmnop")), min_size=1),
    st.floats(0, 0.49),
    st.floats(0, 0.5),
    st.none() | st.integers(1, 4),
    st.integers(0, 99),
)
def test_every_group_has_one_side_and_every_class_trains(rows, val, test, shots, seed):
    labels, groups = zip(*rows, strict=True)
    split = Split(val=val, test=test, shots=shots)
    sides = assign_sides(rows, split, seed)
    assert sides.keys() == set(groups)
    assert {label for label, group in rows if sides[group] == "train"} == set(labels)
    assert sides == assign_sides(rows[::-1], split, seed)
    assert test or shots or "test" not in sides.values()


@pytest.mark.parametrize(
    ("parts", "used"), [(1, {"train"}), (3, {"train", "test"}), (4, {"train", "val", "test"})]
)
def test_training_fills_first_and_then_the_test(parts, used):
    members = [(0, str(part)) for part in range(parts)]
    assert set(assign_sides(members, Split(val=0.01, test=0.01), 0).values()) == used


def test_the_shares_hold_on_average():
    sides = Counter(assign_sides([(0, str(n)) for n in range(5000)], Split(val=0.2), 0).values())
    assert [sides[side] / 5000 for side in ("val", "test")] == pytest.approx([0.2, 0.15], abs=0.02)


@given(st.lists(st.integers(0, 2), min_size=240, max_size=240), st.integers(0, 99))
def test_adding_removing_or_relabelling_a_part_moves_no_other(changes, seed):
    before = [(part % 2, str(part)) for part in range(400)]
    after = [(n % 2 if kind else 1 - n % 2, str(n)) for n, kind in enumerate(changes) if kind < 2]
    after += [(part % 2, str(part)) for part in range(240, 420)]
    old, new = (assign_sides(members, Split(val=0.15), seed) for members in (before, after))
    assert all(old[part] == new[part] for part in old.keys() & new.keys())


def test_more_photos_leave_the_others_on_their_sides(tmp_path):
    def sides():
        found = divide(load_images(tmp_path / "p"), Split(val=0.2, test=0.3), 0)
        return {r.name: s for r, s in zip(found.photos.rows, found.assignment, strict=True)}

    class_folders(tmp_path / "p", 20)
    before = sides()
    for seed in range(5):
        save(tmp_path / f"p/dark/a{seed}.png", texture(300 + seed))
    assert before.items() < sides().items()


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abcdefghij")), min_size=1))
def test_every_fold_trains_on_every_class(rows):
    folds = assign_folds(rows, 5, 0)
    assert sum(map(len, folds)) == len(set().union(*folds))
    for tested in folds:
        assert {label for label, part in rows if part not in tested} == {label for label, _ in rows}


@pytest.mark.parametrize("anew", [False, True])
def test_a_synthetic_image_without_its_manifest_never_trains_beside_a_test(tmp_path, anew):
    class_folders(tmp_path / "p/train")
    save(tmp_path / "p/test/dark/x.png", texture(77))
    save(tmp_path / "p/train/dark/dcgan-0123456789.synthetic.png", texture(78))
    sides = divide(load_images(tmp_path / "p"), Split(anew=anew), 0)
    assert all(row.origin == "real" for row in sides.train.rows)
    assert "1 synthetic images were left out" in sides.notes[-1]


def test_photos_of_a_part_stay_together_across_classes(photos):
    loaded = load_images(photos, group_pattern=r"(\d)\.png")
    for seed in range(5):
        sides = divide(loaded, Split(val=0.15, test=0.3), seed)
        parts = [{row.group for row in side.rows} for side in (sides.train, sides.val, sides.test)]
        assert all(parts)
        assert sum(map(len, parts)) == 8


def test_a_named_part_on_two_stated_sides_is_refused(photos):
    (photos / "t.csv").write_text(
        "image,label,group,split\ndark/dark0.png,a,1,train\ndark/dark1.png,a,1,test"
    )
    with pytest.raises(InputError, match=r"dark0\.png is in train and .*dark1\.png in test"):
        divide(load_images(photos / "t.csv"), Split(), 0)


def test_a_stated_test_photo_that_shows_a_training_part_is_not_scored(tmp_path):
    for seed in range(8):
        save(tmp_path / f"p/train/a/{seed}.png", texture(seed))
    save(tmp_path / "p/test/a/again.png", (texture(0) * 0.8).astype(np.uint8))
    save(tmp_path / "p/test/a/new.png", texture(50))
    sides = divide(load_images(tmp_path / "p"), Split(), 0)
    assert [row.photo.path.name for row in sides.test.rows] == ["new.png"]
    assert "again.png" in sides.notes[0]


def test_test_photos_decide_neither_channels_nor_scale_nor_size(tmp_path):
    save(tmp_path / "p/train/a/x.png", texture(0).astype(np.uint16) << 2)
    bright_strip = (
        np.dstack([texture(seed, (48, 900)) for seed in (1, 2, 3)]).astype(np.uint16) << 8
    )
    for i in range(2):
        save(tmp_path / f"p/test/a/{i}.png", bright_strip + i)
    sides = divide(load_images(tmp_path / "p"), Split(), 0)
    assert (sides.train.spec.shape, sides.train.spec.white) == ((1, 128, 128), 1023)
    assert sides.test.batch().pixels.shape == (2, 1, 128, 128)


def test_a_stated_split_without_a_test_side_can_be_made_anew(tmp_path):
    for seed in range(8):
        save(tmp_path / f"p/{'val' if seed < 2 else 'train'}/a/{seed}.png", texture(seed))
    photos = load_images(tmp_path / "p")
    assert "split.anew" in divide(photos, Split(), 0).notes[0]
    assert len(divide(photos, Split(test=0.5, anew=True), 0).test) > 0
