import pytest
import torch
from torch.nn.functional import avg_pool2d

from defaug_plugins.metrics import Copying
from support import images_from

SIZE = (72, 96)


@pytest.fixture(scope="module")
def real(kit):
    return kit.photos([12, 12], size=SIZE)


@pytest.fixture
def measure(kit, real):
    """Scores some images as class 'a', beside honest ones of class 'b'."""

    def run(pixels, real=real):
        noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0))
        every = torch.cat([pixels + 0.005 * noise, kit.pixels(range(500, 512), SIZE, 120)])
        generated = images_from(every, [0] * len(pixels) + [1] * 12, classes="ab")
        return Copying().measure(kit.evidence(real, generated))

    return run


@pytest.mark.parametrize("blur", [1, 5])
def test_an_honest_generator_is_not_flagged(kit, measure, blur):
    pixels = kit.pixels(range(100, 130), SIZE, 60)
    score = measure(avg_pool2d(pixels, blur, 1, blur // 2, count_include_pad=False))
    assert score.notes == []
    assert score.values["copied"] == score.values["reference"] == 0


@pytest.mark.parametrize("flip", [(), (2,), (3,), (2, 3)])
def test_a_generator_that_copies_is_flagged_however_it_flips(real, measure, flip):
    score = measure(real.of_class(0).batch().pixels.flip(flip))
    assert score.details["flags"] == {"copying": ["a"], "collapse": []}
    assert score.notes[0].startswith("Copying: 100% of the images generated for 'a'")
    assert score.values["copied"] == 0.5


def test_a_generator_that_emits_one_image_is_flagged(kit, measure):
    score = measure(kit.pixels([100] * 20, SIZE, 60))
    assert score.details["flags"] == {"copying": [], "collapse": ["a"]}
    assert score.notes[0].startswith("Collapse: the images generated for 'a'")


def test_repeated_shots_of_a_part_do_not_hide_copying(real, measure):
    pixels = real.batch().pixels
    shots = images_from(
        torch.cat([pixels, pixels + 1 / 255]),
        real.labels.repeat(2),
        classes="ab",
        groups=[str(i % 24) for i in range(48)],
    )
    assert measure(pixels[:12] + 0.02, shots).details["flags"]["copying"] == ["a"]


def test_one_photo_a_class_is_enough_to_flag_both(real, measure):
    score = measure(real.batch([0] * 10).pixels, real.take([0, 12]))
    assert "a" in score.details["flags"]["copying"]
    assert score.details["flags"]["collapse"] == ["a"]
    assert "parts of all classes" in score.notes[-1]
