import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from defaug import InputError, Setup
from defaug_plugins.metrics import SSIM, similarity
from support import images_from


def expected(images, real):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    return np.mean(
        [
            max(
                structural_similarity(image.numpy(), photo.numpy(), channel_axis=0, **options)
                for photo in real.of_class(label).batch().pixels
            )
            for image, label in images
        ]
    )


@pytest.mark.parametrize(("size", "channels"), [((24, 37), 1), ((11, 20), 3)])
def test_figures_agree_with_scikit_image(kit, monkeypatch, size, channels):
    monkeypatch.setattr(similarity, "IMAGES_PER_BLOCK", 4)
    real, generated, held_out = (
        kit.photos([6, 5], seed, size=size, channels=channels) for seed in range(3)
    )
    score = SSIM().measure(kit.evidence(real, generated, held_out))
    assert score.values["ssim"] == pytest.approx(expected(generated, real), abs=1e-5)
    assert score.values["reference"] == pytest.approx(expected(held_out, real), abs=1e-5)
    assert score.per_class["b"]["ssim"] == pytest.approx(
        expected(generated.of_class(1), real), abs=1e-5
    )


def test_the_shortlist_finds_what_a_full_search_finds(kit, monkeypatch):
    monkeypatch.setattr(similarity, "IMAGES_PER_BLOCK", 16)
    evidence = kit.evidence(kit.photos([60], size=(64, 64)), kit.photos([20], 1, size=(64, 64)))
    quick, full = (SSIM(shortlist=count).measure(evidence).values for count in (8, None))
    assert quick == pytest.approx(full, abs=1e-4)


def test_copies_score_one(kit):
    real = kit.photos([30])
    score = SSIM(shortlist=1).measure(kit.evidence(real, real))
    assert score.values["ssim"] == pytest.approx(1, abs=1e-5)
    assert score.values["reference"] < 0.5


def test_images_smaller_than_the_window_are_refused():
    with pytest.raises(InputError, match="8 × 32 px"):
        SSIM().check(Setup(images_from(torch.zeros(2, 1, 8, 32), [0, 0]), 10))
