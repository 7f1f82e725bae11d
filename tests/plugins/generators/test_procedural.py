import pickle

import cv2
import numpy as np
import pytest
import torch
from pydantic import ValidationError

from defaug import Canvas, Context, Defect, InputError, Runtime, Setup
from defaug.testing import check_plugin, images_from
from defaug_plugins import Procedural

GOOD, DEFECT, SIDE = 0, 1, 128
KINDS = Procedural().kinds
RADIUS = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE / 2))


def surface(level=0.5, size=(SIDE, SIDE), channels=1, grain=0.03):
    noise = np.random.default_rng(0).normal(1, grain, size)
    return np.rint(255 * level * noise).clip(0, 255).astype(np.uint8)[..., None].repeat(channels, 2)


def on_backdrop(is_part, backdrop=250, **look):
    return np.where(is_part[..., None], surface(**look), np.uint8(backdrop))


def photos(pixels, good=GOOD):
    stack = torch.from_numpy(np.stack([pixels] * 2)).permute(0, 3, 1, 2) / 255
    return images_from(stack, [GOOD] * 2, classes=["good", "defect"], good=good)


def fitted(pixels, **options):
    images = photos(pixels)
    model = Procedural(**options).build(images.spec, 2)
    model.fit(images, Context(Runtime.choose("cpu")))
    return model


def edits(pixels, model=None, count=20, defects=(), **options):
    """Each successful edit's canvas, and its change in levels."""
    model, done = model or fitted(pixels, **options), []
    for seed in range(count):
        canvas = Canvas(pixels.copy(), 255, pixels.shape[2], list(defects))
        if model.edit(canvas, DEFECT, np.random.default_rng(seed)):
            done.append((canvas, abs(canvas.pixels.astype(int) - pixels).max(2)))
    assert len(done) >= 0.9 * count
    return done


def test_it_conforms():
    check_plugin(Procedural())


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_visible_and_its_mask_matches_the_change(kind, channels):
    for canvas, change in edits(on_backdrop(RADIUS < 50, channels=channels), kinds=[kind]):
        mask = canvas.all_defects.union()
        assert 1 <= len(canvas.defects) <= 3
        assert set(canvas.all_defects.labels) == {DEFECT}
        assert change[mask].min() >= 3
        assert change[mask].max() >= 12
        assert change[~mask].max() < 0.3 * change.max() + 1


@pytest.mark.parametrize("backdrop", [5, 170, 250])
@pytest.mark.parametrize(
    "is_part",
    [
        RADIUS < 45,
        (RADIUS < 55) & (RADIUS > 25),
        np.roll(RADIUS < 22, 30, (0, 1)),
        abs(np.indices(RADIUS.shape)[1] - 64) < 45,
    ],
    ids=["disc", "washer", "off-centre", "bar"],
)
def test_defects_lie_on_the_part_only(is_part, backdrop):
    for _, change in edits(on_backdrop(is_part, backdrop)):
        assert not change[~is_part].any()


def test_a_surface_that_fills_the_frame_gets_defects_all_over():
    marked = sum(canvas.all_defects.union() for canvas, _ in edits(surface(), count=150))
    assert marked.reshape(4, 32, 4, 32).any((1, 3)).all()


def test_chips_lie_on_an_edge():
    for canvas, _ in edits(on_backdrop(RADIUS < 50), kinds=["chip"]):
        assert all(RADIUS[mask].max() > 46 for mask in canvas.all_defects.masks())


def test_chips_are_refused_where_there_is_no_edge():
    model, canvas = fitted(surface(), kinds=["chip"]), Canvas(surface(), 255, 1)
    assert not model.edit(canvas, DEFECT, np.random.default_rng(0))
    assert (canvas.pixels == surface()).all()
    with pytest.raises(InputError, match="needs an edge"):
        model.make(DEFECT, np.random.default_rng(0))


def test_existing_defects_are_kept_and_left_untouched():
    old = Defect(2, (40, 40, 80, 80))
    for canvas, change in edits(surface(), defects=[old]):
        assert canvas.defects[0] is old
        assert not change[40:80, 40:80].any()


def test_a_defect_is_lit_as_the_surface_is():
    dim, bright = (edits(surface(level), kinds=["crack"]) for level in (0.35, 0.7))
    ratios = [b.max() / d.max() for (_, d), (_, b) in zip(dim, bright, strict=True)]
    assert np.median(ratios) == pytest.approx(2, abs=0.3)


def test_defects_show_on_a_black_surface():
    assert all(change.max() >= 12 for _, change in edits(surface(0.03)))


def test_a_two_tone_pattern_stays_two_tone_and_gets_defects_in_both():
    tracks = np.uint8(255) * (np.indices((SIDE, SIDE))[0] // 16 % 2).astype(np.uint8)[..., None]
    done = edits(tracks)
    assert all(set(np.unique(canvas.pixels)) == {0, 255} for canvas, _ in done)
    assert {tone for _, change in done for tone in tracks[change > 0, 0]} == {0, 255}


def test_size_and_strength_set_the_length_and_the_contrast():
    for canvas, _ in edits(surface(), size=(0.08, 0.08)):
        assert all(max(defect.mask.shape) <= 0.08 * SIDE + 6 for defect in canvas.defects)
    faint, plain = (np.mean([c.max() for _, c in edits(surface(), strength=s)]) for s in (0.5, 1))
    assert plain > 1.5 * faint


@pytest.mark.parametrize("size", [(16, 16), (16, 700), (1500, 2000)])
def test_it_edits_a_photo_of_any_size(size):
    for canvas, change in edits(surface(size=size), fitted(surface()), count=4):
        assert change[canvas.all_defects.union()].all()


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1)])
def test_a_grey_model_edits_deep_colour_photos(dtype, white):
    pixels = (surface(channels=3) / 255 * white).astype(dtype)
    canvas = Canvas(pixels.copy(), white, 1)
    assert fitted(surface()).edit(canvas, DEFECT, np.random.default_rng(0))
    assert (canvas.pixels != pixels)[canvas.all_defects.union()].all()


def test_the_good_class_gets_no_defect():
    canvas = fitted(surface()).make(GOOD, np.random.default_rng(0))
    assert not canvas.defects
    assert (canvas.pixels == surface()).all()


def test_a_saved_or_pickled_model_draws_the_same(tmp_path):
    model = fitted(cv2.threshold(surface(), 127, 255, cv2.THRESH_BINARY)[1][..., None])
    model.save(tmp_path)
    loaded = Procedural().build(photos(surface()).spec, 2)
    loaded.load(tmp_path)
    models = model, loaded, pickle.loads(pickle.dumps(model))
    first, *others = (each.make(DEFECT, np.random.default_rng(3)) for each in models)
    assert all((other.pixels == first.pixels).all() for other in others)


def test_it_refuses_without_good_photos():
    with pytest.raises(InputError, match="needs one class of good parts"):
        Procedural().check(Setup(photos(surface(), good=None), 1))
    with pytest.raises(InputError, match="no training photo"):
        Procedural().check(Setup(photos(surface(), good=DEFECT), 1))


@pytest.mark.parametrize("options", [{"kinds": []}, {"kinds": ["rust"]}, {"size": (0.5, 0.1)}])
def test_it_refuses_impossible_options(options):
    with pytest.raises((InputError, ValidationError)):
        Procedural(**options)
