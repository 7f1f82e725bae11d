from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from defaug import Canvas, Context, Defect, Defects, InputError, Recipe, Runtime, Setup, load_images
from defaug_plugins.generators.album import Album, spread_over_parts
from defaug_plugins.generators.transplant import Transplant
from defaug_plugins.generators.transplant.symmetry import symmetry_of
from support import images_from, save, texture

CONTEXT = Context(Runtime.choose("cpu"))
RIGID = {"most": 1, "scale": 0, "rotation": 0, "elastic": 0, "contrast": 0}
NO_FLIPS = {"horizontal_flip": False, "vertical_flip": False}


def parts(spot=np.s_[20:26, 28:36], size=(48, 64), channels=1, light=0.4, scene=1.0):
    """Two good photos, and one at twice their light with a defect that halves it."""
    grain = torch.randn(3, channels, *size, generator=torch.Generator().manual_seed(0))
    pixels = (1 + 0.02 * grain) * torch.tensor([light, light, 2 * light]).view(3, 1, 1, 1) * scene
    masks = torch.zeros(3, 1, *size)
    masks[2, 0][spot] = 1
    return images_from(
        pixels * (1 - masks / 2), [0, 0, 1], classes=["good", "pit"], masks=masks, good=0
    )


@pytest.fixture(autouse=True)
def only_good_hosts(monkeypatch):
    monkeypatch.setattr("defaug_plugins.generators.transplant.model.ON_A_DONOR", 0)


def fitted(images, **options):
    model = Transplant(**{"tries": 3, "most": 1} | options).build(images.spec, len(images.classes))
    torch.manual_seed(0)
    model.fit(images, CONTEXT)
    return model


def drawn(model, label=1, count=12):
    torch.manual_seed(1)
    return model.sample(torch.full((count,), label), CONTEXT)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_defect_takes_the_light_of_its_new_part_and_lies_under_its_mask(channels):
    batch = drawn(fitted(parts(channels=channels), **RIGID))
    assert batch.pixels.shape == (12, channels, 48, 64)
    for pixels, mask in zip(batch.pixels, batch.masks[:, 0].bool(), strict=True):
        assert mask.sum() == 48
        assert pixels[:, mask].mean() == pytest.approx(0.2, abs=0.015)
        assert pixels[:, ~mask].min() > 0.35


def test_defects_vary_in_place_size_and_contrast():
    batch = drawn(fitted(parts(), scale=0.25, contrast=0.25))
    rows = torch.stack([mask[0].nonzero()[0] for mask in batch.masks]).float()
    areas = batch.masks.sum((1, 2, 3))
    assert rows.std(0).min() > 5
    assert areas.max() > 1.3 * areas.min()
    assert ((batch.pixels * batch.masks).sum((1, 2, 3)) / areas).std() > 0.01


def test_a_defect_at_an_edge_stays_there_unless_it_may_flip():
    images = parts(np.s_[:5, 28:36])
    assert drawn(fitted(images, **NO_FLIPS)).masks[:, 0, 0].any(1).all()
    top, bottom = drawn(fitted(images, rotation=10)).masks[:, 0, [0, -1]].any(2).T
    assert (top ^ bottom).all()
    assert bottom.any()


def test_on_a_plain_surface_a_defect_at_an_edge_may_turn_to_any_edge():
    masks = drawn(fitted(parts(np.s_[:5, 28:36]))).masks[:, 0]
    at_an_end, at_a_side = masks[:, [0, -1]].any((1, 2)), masks[..., [0, -1]].any((1, 2))
    assert (at_an_end | at_a_side).all()
    assert not at_an_end.all()


def test_a_defect_on_the_part_lands_on_the_part():
    scene = torch.full((3, 1, 48, 64), 0.1)
    scene[:2, ..., 36:] = scene[2, ..., :28] = 1
    batch = drawn(fitted(parts(np.s_[20:26, 10:16], scene=scene)))
    assert batch.masks.flatten(1).any(1).all()
    assert batch.pixels[batch.masks > 0].min() > 0.1
    assert ((batch.pixels > 0.1).float().mean((1, 2, 3)) < 0.46).all()


def test_a_break_in_a_track_lands_on_a_track_and_only_its_gap_moves():
    pixels = torch.ones(3, 1, 96, 96)
    pixels[:2, :, 20:28], pixels[:2, :, :, 70:78], pixels[2, :, 50:58] = 0, 0, 0
    pixels[2, :, 50:58, 44:50] = 1
    marks = [Defects((96, 96))] * 2 + [Defects((96, 96), [Defect(1, (34, 40, 60, 68))])]
    model = fitted(images_from(pixels, [0, 0, 1], defects=marks, good=0), tries=8, contrast=0)
    upright = set()
    for seed in range(12):
        canvas = Canvas(pixels[0].permute(1, 2, 0).numpy().copy(), 1, 1)
        assert model.edit(canvas, 1, np.random.default_rng(seed))
        change = canvas.pixels[..., 0] - pixels[0, 0].numpy()
        assert 20 < (change > 0.5).sum() < 110
        assert (change < -0.5).sum() < 12
        assert (canvas.defects[0].mask, (change > 0.5)[~canvas.all_defects.union()].any()) == (
            None,
            False,
        )
        upright.add(bool((change[:, 70:78] > 0.5).any()))
    assert upright == {False, True}
    assert not model.edit(
        Canvas(np.ones((96, 96, 1), np.float32), 1, 1), 1, np.random.default_rng(0)
    )


@pytest.mark.parametrize(
    ("pattern", "turns", "tilt"),
    [
        (lambda x, y: np.hypot(x, y), 8, 180),
        (lambda x, y: np.maximum(abs(x), abs(y)), 8, 0),
        (lambda x, y: x + 0 * y, 4, 10),
        (lambda x, y: x + 2 * y, 2, 10),
    ],
)
def test_the_good_photos_show_which_turns_are_natural(pattern, turns, tilt):
    pixels = 0.5 + 0.4 * np.sin(pattern(*np.ogrid[-60:60, -60:60]) / 4).astype(np.float32)
    found = symmetry_of([Canvas(pixels[..., None], 1, 1)], Transplant())
    assert (len(found.turns), found.tilt) == (turns, tilt)


def test_a_large_defect_keeps_its_fine_detail():
    pixels = torch.full((3, 1, 400, 400), 0.5)
    pixels[2, :, 100:300:4, 100:300] = 0.1
    pixels[2, :, 101:300:4, 100:300] = 0.1
    masks = torch.zeros(3, 1, 400, 400)
    masks[2, 0] = (torch.cartesian_prod(*[torch.arange(400.0) - 200] * 2).norm(dim=1) < 95).view(
        400, 400
    )
    images = images_from(torch.where(masks > 0, pixels, 0.5), [0, 0, 1], masks=masks, good=0)
    batch = drawn(fitted(images, **RIGID), count=2)
    assert batch.pixels[batch.masks > 0].std() == pytest.approx(0.2, abs=0.02)


def test_good_photos_get_a_seam_too_but_no_defect():
    images = parts()
    batch = drawn(fitted(images, **NO_FLIPS), label=0)
    changed = (batch.pixels[:, None] - images.batch([0, 1]).pixels).abs() > 1e-3
    area = changed.sum((2, 3, 4)).amin(1)
    assert ((area > 30) & (area < 300)).all()
    assert (batch.pixels - 0.4).abs().max() < 0.06
    assert not batch.masks.any()


@pytest.mark.parametrize("size", [(8, 8), (16, 200), (260, 260)])
@pytest.mark.parametrize("spot", [np.s_[:, :], np.s_[0, 0], np.s_[4, :], np.s_[4, 4]])
def test_any_mask_at_any_size_gives_a_sound_image(size, spot):
    batch = fitted(parts(spot, size), tries=2).sample(torch.tensor([0, 1, 1]), CONTEXT)
    assert ((batch.pixels >= 0) & (batch.pixels <= 1)).all()
    assert batch.masks.flatten(1).any(1).tolist() == [False, True, True]


def test_a_loaded_model_draws_what_the_fitted_one_does(tmp_path):
    images = parts()
    model, fresh = fitted(images), Transplant(tries=3, most=1).build(images.spec, 2)
    model.save(tmp_path)
    fresh.load(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".safetensors", ".json"}
    for label in (0, 1):
        assert torch.equal(drawn(model, label, 3).pixels, drawn(fresh, label, 3).pixels)


def test_stored_photos_keep_sixteen_bits(tmp_path):
    pixels = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    album, loaded = Album(), Album()
    album.add(0, load_images(save(tmp_path / "p/a/x.png", pixels).parents[1], size="native"), 0)
    album.save(tmp_path)
    loaded.load(tmp_path)
    assert np.array_equal(loaded.draw(0).canvas().pixels[..., 0], pixels)


def test_the_photos_kept_cover_every_part_first():
    images = images_from(torch.rand(12, 1, 8, 8), [0] * 12, groups=[*"aaaaaaaaaa", "b", "c"])
    assert sorted(images.rows[index].group for index in spread_over_parts(images, 3)) == [*"abc"]


@pytest.mark.parametrize(
    ("marked", "good", "message"),
    [
        ([2], None, r"needs one class of good parts.*data\.good"),
        ([2], 0, r"class 'b' has no .* Add masks"),
        ([0, 1, 2], 0, r"good class 'a' has no .*data\.good"),
    ],
)
def test_unusable_classes_are_refused_by_name_with_a_remedy(marked, good, message):
    masks = torch.zeros(3, 1, 8, 8)
    masks[marked, 0, 4, 4] = 1
    images = images_from(torch.rand(3, 1, 8, 8), [0, 1, 2], classes="abc", masks=masks)
    with pytest.raises(InputError, match=message):
        Transplant().check(Setup(replace(images, good=good), 0))


def test_one_model_serves_all_classes():
    with pytest.raises(ValidationError, match="per"):
        Transplant(per="class")


def test_a_recipe_writes_transplants_with_their_masks(tmp_path):
    mask = np.zeros((48, 48), np.uint8)
    mask[20:28, 20:28] = 255
    save(tmp_path / "photos/good/a.png", texture(0))
    save(tmp_path / "photos/pit/b.png", np.where(mask, 20, texture(1)))
    save(tmp_path / "photos/pit/b_mask.png", mask)
    recipe = Recipe(expand=[Transplant(samples=3, tries=2)], split={"val": 0, "test": 0})
    recipe.run(load_images(tmp_path / "photos", size=32, good="good"), out=tmp_path / "run")
    for folder in ("dataset/good", "dataset/pit", "masks/pit"):
        assert len(list((tmp_path / "run" / folder).glob("*.synthetic.png"))) == 3
