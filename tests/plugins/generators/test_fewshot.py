from pathlib import Path

import pytest
import torch
from pydantic import ValidationError

from defaug import Context, Runtime
from defaug.testing import check_plugin
from defaug_plugins import FewshotGAN
from support import DEVICES, images_from, tiny_recipe


@pytest.fixture
def small(tiny_weights):
    return FewshotGAN(model="test_resnet", weights=tiny_weights / "test_resnet", width=16, steps=2)


def test_it_conforms(small):
    check_plugin(small)


@pytest.mark.parametrize("device", DEVICES)
def test_it_paints_a_defect_under_its_mask_on_a_new_surface(small, device):
    torch.manual_seed(0)
    pixels, masks = 0.6 + 0.05 * torch.randn(8, 1, 42, 50), torch.zeros(8, 1, 42, 50)
    for i in range(4):
        masks[i, :, 8 + 5 * i : 16 + 5 * i, 10:20] = 1
    images = images_from(pixels - 0.4 * masks, [0] * 4 + [1] * 4, masks=masks)
    context = Context(Runtime.choose(device))
    still = small.replace(steps=120, move=0, bend=0, horizontal_flip=False, vertical_flip=False)
    model = still.build(images.spec, 2).to(device)
    model.fit(images, context)
    made = model.sample(torch.tensor([0, 1], device=device).repeat(8), context).to("cpu")
    assert made.masks.flatten(1).any(1).tolist() == [True, False] * 8
    assert made.pixels[made.masks > 0].mean() < 0.3
    clean = made.pixels[1::2].flatten(1)
    assert clean.std() == pytest.approx(0.05, rel=0.4)
    assert torch.corrcoef(torch.cat([clean, pixels[4:].flatten(1)]))[:8, 8:].max() < 0.6


def test_a_run_generates_without_the_critics_weights(small, photos, tmp_path):
    (weights := tmp_path / "weights").write_bytes(small.weights.read_bytes())
    result = tiny_recipe(expand=[small.replace(weights=weights, samples=2)], classifier=None).run(
        photos
    )
    weights.unlink()
    result.generate(3, "more")
    assert len(list(Path("more").rglob("*.png"))) == 6


def test_an_option_of_the_other_gans_is_refused():
    with pytest.raises(ValidationError, match="`latent` does not apply"):
        FewshotGAN(latent=8)
