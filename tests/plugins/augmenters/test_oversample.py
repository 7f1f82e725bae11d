from collections import Counter

import pytest
import torch
from pydantic import ValidationError

from defaug_plugins.augmenters import Oversample
from support import images_from


@pytest.fixture(scope="module")
def images():
    pixels = torch.rand(11, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    return images_from(pixels, [0] * 7 + [1] * 3 + [2], classes=["a", "b", "c", "empty"])


def expanded(options, images):
    return images.take([*range(len(images)), *options.choose(images)])


@pytest.mark.parametrize(("to", "counts"), [(None, [7, 7, 7]), (20, [20, 20, 20]), (4, [7, 4, 4])])
def test_classes_reach_the_count_and_never_shrink(images, to, counts):
    assert expanded(Oversample(to=to), images).labels.bincount().tolist() == counts


@pytest.mark.parametrize("to", [8, 12, 20, 200])
def test_the_images_of_a_class_are_repeated_evenly(images, to):
    repeats = Counter(row.id for row in expanded(Oversample(to=to), images).of_class(0).rows)
    assert max(repeats.values()) - min(repeats.values()) <= 1


def test_each_image_reaches_the_count_with_its_earlier_repeats(images):
    result = expanded(Oversample(to=5, per="image"), expanded(Oversample(to=4), images))
    assert list(Counter(row.id for row in result.rows).values()) == [5] * 11


def test_repeating_each_image_needs_a_count():
    with pytest.raises(ValidationError, match="needs `to`"):
        Oversample(per="image")


def test_an_empty_set_gains_nothing(images):
    assert Oversample().choose(images.take([])) == []
