import shutil

import numpy as np
import pytest
import torch

from defaug import Context, Recipe, Runtime, load_images
from defaug_plugins.generators.patch_synthesis import PatchSynthesis
from defaug_plugins.generators.patch_synthesis.level import Level
from defaug_plugins.generators.patch_synthesis.pyramid import Pyramid
from support import images_from, save, texture

CONTEXT = Context(Runtime.choose("cpu"))


def pitted(size=(48, 64), channels=1, masked=True):
    """One photo of a rough surface with a small black pit."""
    planes = np.stack([texture(seed, size, 150) for seed in range(channels)])
    masks = torch.zeros(1, 1, *size)
    masks[..., 20:25, 30:35] = 1
    pixels = torch.from_numpy(planes)[None] / 255 * (1 - masks)
    return images_from(pixels, [0], masks=masks if masked else None)


def fitted(images, **options):
    model = PatchSynthesis(**options).build(images.spec, len(images.classes))
    torch.manual_seed(0)
    model.fit(images, CONTEXT)
    return model


def drawn(model, labels=(0, 0, 0, 0)):
    torch.manual_seed(1)
    return model.sample(torch.tensor(labels), CONTEXT)


def sharpness(pixels):
    return float(pixels.diff(dim=-1).abs().mean())


@pytest.mark.parametrize("channels", [1, 3])
def test_samples_are_new_and_as_sharp_as_their_photo(channels):
    images = pitted(channels=channels)
    photo, samples = images.batch().pixels, drawn(fitted(images)).pixels
    assert samples.shape == (4, channels, 48, 64)
    for sample in samples:
        assert ((sample - photo).abs() > 0.01).float().mean() > 0.15
        assert sharpness(sample) == pytest.approx(sharpness(photo), rel=0.1)
    assert torch.pdist(samples.flatten(1)).min() > 1


def test_the_mask_follows_the_defect():
    batch = drawn(fitted(pitted()))
    for dark, mask in zip(batch.pixels < 0.25, batch.masks.bool(), strict=True):
        assert mask.sum() > 12
        assert (dark & mask).sum() > 0.8 * (dark | mask).sum()
    assert len(batch.masks.unique(dim=0)) > 1


def test_a_rare_patch_survives_without_a_mask():
    batch = drawn(fitted(pitted(masked=False)))
    assert batch.masks is None
    assert ((batch.pixels < 0.25).sum((1, 2, 3)) > 8).all()


def test_completeness_brings_more_of_the_source_into_use():
    source, guess = (torch.from_numpy(texture(seed, (20, 20)))[None] / 20 for seed in (0, 1))
    level = Level(source, 7, 1)
    plain, complete = (
        (level.places + level.search(guess, weight)).flatten(1).unique(dim=1).shape[1]
        for weight in (0, 1)
    )
    assert complete > plain


@pytest.mark.parametrize(("failures", "is_new"), [(2, True), (99, False)])
def test_a_draw_that_lost_its_defect_is_never_returned(monkeypatch, failures, is_new):
    images, draw, left = pitted(), Pyramid.draw, iter(range(failures, -99, -1))

    def losing(pyramid, variation):
        if next(left) > 0:
            return torch.ones(1, 48, 64), torch.zeros(1, 48, 64), 0.0
        return draw(pyramid, variation)

    monkeypatch.setattr(Pyramid, "draw", losing)
    batch = drawn(fitted(images), [0])
    assert batch.masks.sum() > 12
    assert torch.allclose(batch.pixels, images.batch().pixels, atol=1e-4) != is_new


@pytest.mark.parametrize("size", [(4, 4), (8, 300), (20, 20)])
def test_tiny_photos_and_strips_work(size):
    pixels = drawn(fitted(images_from(torch.rand(1, 1, *size), [0])), [0]).pixels
    assert pixels.shape == (1, 1, *size)
    assert pixels.std() > 0.1


@pytest.mark.parametrize(("resolution", "kept"), [(512, (60, 120)), (80, (40, 80)), (16, (16, 32))])
def test_it_works_at_the_capped_source_size_with_the_files_gone(tmp_path, resolution, kept):
    save(tmp_path / "photos/rough/a.png", texture(0, (60, 120)))
    images = load_images(tmp_path / "photos", size=32)
    model = fitted(images, resolution=resolution)
    model.save(tmp_path)
    shutil.rmtree(tmp_path / "photos")
    fresh = PatchSynthesis(resolution=resolution).build(images.spec, 1)
    fresh.load(tmp_path)
    assert fresh.album.draw(0).pixels.shape == (1, *kept)
    assert drawn(fresh, [0]).pixels.shape == (1, 1, 32, 32)
    assert torch.equal(drawn(fresh, [0]).pixels, drawn(model, [0]).pixels)


def test_a_recipe_draws_each_class_from_its_own_photo(tmp_path):
    for seed, (name, level) in enumerate({"dark": 70, "light": 180}.items()):
        save(tmp_path / f"photos/{name}/a.png", texture(seed, (24, 24), level))
    recipe = Recipe(expand=[PatchSynthesis(samples=2, per="all")], split={"val": 0, "test": 0})
    result = recipe.run(load_images(tmp_path / "photos", size=24), out=tmp_path / "run")
    assert sorted((label, bool(pixels.mean() > 0.5)) for pixels, label in result.dataset) == [
        *[(0, False)] * 3,
        *[(1, True)] * 3,
    ]
