import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from defaug import InputError, Split, load_images
from defaug.split.assign import assign_sides
from defaug.split.sides import divide
from support import save, texture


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
    sides = assign_sides(labels, groups, split, seed)
    assert sides.keys() == set(groups)
    assert {label for label, group in rows if sides[group] == "train"} == set(labels)
    assert sides == assign_sides(labels[::-1], groups[::-1], split, seed)
    assert test or shots or "test" not in sides.values()


@pytest.mark.parametrize(
    ("parts", "sizes"), [(1, [1, 0, 0]), (2, [1, 0, 1]), (4, [2, 1, 1]), (100, [70, 15, 15])]
)
def test_training_fills_first_and_then_the_test(parts, sizes):
    sides = list(assign_sides([0] * parts, list(map(str, range(parts))), Split(), 0).values())
    assert [sides.count(side) for side in ("train", "val", "test")] == sizes


def test_photos_of_a_part_stay_together_across_classes(photos):
    loaded = load_images(photos, group_pattern=r"(\d)\.png")
    for seed in range(5):
        sides = divide(loaded, Split(test=0.3), seed)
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
    assert len(divide(photos, Split(test=0.5, anew=True), 0).test) == 4
