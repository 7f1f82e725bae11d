import subprocess
import sys

import pytest
import torch
from pydantic import ValidationError
from torch.nn.functional import pad

from defaug import Batch, ImageSpec, InputError, Setup
from defaug_plugins.augmenters import Classical, transform
from support import images_from

OFF = {"horizontal_flip": 0, "vertical_flip": 0, "shift": 0, "brightness": (1, 1)}
PAPER = {"rotation": 180, "brightness": (1, 1.2), "noise": 0.05}
BLUR = {"use": "RandomGaussianBlur", "kernel_size": (3, 3), "sigma": (0.5, 1.0), "p": 1}
GEOMETRIC = [
    {"use": "RandomAffine", "degrees": 40, "shear": [-10, 10], "p": 0.7},
    {"use": "RandomPerspective", "p": 0.7},
    {"use": "RandomElasticTransform", "kernel_size": [9, 9], "sigma": [4, 4], "p": 0.7},
    {"use": "RandomThinPlateSpline", "p": 0.7},
    {"use": "RandomResizedCrop", "size": [24, 40]},
    {"use": "RandomCrop", "size": [24, 40], "padding": 4},
    {"use": "RandomErasing", "p": 1},
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def run(pixels, masks=None, **options):
    spec = ImageSpec(*pixels.shape[2:], pixels.shape[1])
    return Classical(**options).build(spec)(Batch(pixels, torch.arange(len(pixels)), masks))


def only(pixels, masks=None, **options):
    return run(pixels, masks, **OFF | options)


def check(channels=1, **options):
    Classical(**options).check(Setup(images_from(torch.rand(1, channels, 24, 40), [0]), 0))


def dots(count, row, column, size=(31, 45)):
    planes = torch.zeros(count, 1, *size)
    planes[..., row, column] = 1
    return planes


def test_the_options_load_without_heavy_libraries():
    code = "import sys, defaug_plugins.augmenters; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "kornia", "cv2"} & set(loaded)


def test_options_survive_json():
    options = Classical(**PAPER, vertical_flip=False, kornia=["RandomInvert", BLUR])
    dumped = options.model_dump(mode="json")
    assert dumped.pop("use") == "classical"
    assert Classical(**dumped) == options


def test_true_flips_half_of_the_images_and_false_none():
    options = Classical(horizontal_flip=True, vertical_flip=False)
    assert (options.horizontal_flip, options.vertical_flip) == (0.5, 0)


@pytest.mark.parametrize(
    "options",
    [{"brightness": (1.2, 1)}, {"rotation": 360}, {"vertical_flip": 2}, {"kornia": [{"p": 1}]}],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        Classical(**options)


def test_each_row_is_chosen_once_for_each_copy():
    images = images_from(torch.rand(2, 1, 8, 8), [0, 1])
    assert Classical(copies=3).choose(images) == [0, 0, 0, 1, 1, 1]


def test_with_everything_off_nothing_changes():
    pixels = torch.rand(3, 3, 9, 14)
    assert torch.equal(only(pixels).pixels, pixels)


@pytest.mark.parametrize("size", [(9, 14), (1024, 1000), (1, 5)])
@pytest.mark.parametrize(("option", "axis"), [("horizontal_flip", 3), ("vertical_flip", 2)])
def test_flips_are_exact(size, option, axis):
    pixels = torch.rand(2, 1, *size)
    assert torch.equal(only(pixels, **{option: 1}).pixels, pixels.flip(axis))


def test_shifts_are_whole_pixels_with_the_border_repeated():
    image = torch.rand(1, 3, 9, 14)
    padded = pad(image, (2, 2, 2, 2), mode="replicate")[0]
    shifts = torch.stack([padded[:, y : y + 9, x : x + 14] for y in range(5) for x in range(5)])
    matches = (only(image.repeat(300, 1, 1, 1), shift=2).pixels[:, None] == shifts).flatten(2)
    assert matches.all(2).any(1).all(), "every result is one of the shifts"
    assert matches.all(2).any(0).all(), "every shift occurs"


def test_rotation_is_rigid_on_a_rectangle_and_keeps_to_its_angle():
    turned = only(dots(200, 15, 34), rotation=30).pixels[:, 0]
    places = torch.complex(torch.arange(45.0) - 22, torch.arange(31.0)[:, None] - 15)
    centres = (turned * places).sum((1, 2)) / turned.sum((1, 2))
    assert (centres.abs() - 12).abs().max() < 0.2
    assert -31 < centres.angle().rad2deg().min() < -27
    assert 27 < centres.angle().rad2deg().max() < 31


def test_a_one_pixel_defect_survives_any_rotation():
    masks = only(dots(2000, 12, 27), dots(2000, 12, 27), rotation=180, shift=3).masks
    assert masks.unique().tolist() == [0, 1]
    assert set(masks.sum((1, 2, 3)).tolist()) <= {1, 2, 3, 4}


@pytest.mark.parametrize(
    "options", [{}, {"rotation": 180}, *(OFF | {"kornia": [entry]} for entry in GEOMETRIC)], ids=str
)
def test_masks_follow_their_images_even_at_the_border(options):
    check(3, **options)
    masks = torch.zeros(16, 1, 24, 40)
    masks[..., :12, :17] = 1
    result = run(masks.repeat(1, 3, 1, 1), masks, **{"brightness": (1, 1)} | options)
    assert not torch.equal(result.masks, masks)
    assert result.masks.unique().tolist() == [0, 1]
    assert result.masks[result.pixels[:, :1] > 0.5].all()
    assert not result.masks[result.pixels[:, :1] < 0.2].any()


def test_a_fill_colour_is_not_marked_as_a_defect():
    crop = {"use": "RandomCrop", "size": [24, 40], "padding": 4, "fill": 1}
    result = only(torch.zeros(8, 1, 24, 40), torch.zeros(8, 1, 24, 40), kornia=[crop])
    assert result.pixels.any()
    assert not result.masks.any()


@pytest.mark.parametrize(
    "options",
    [
        {"brightness": (0.5, 0.7), "noise": 0.3},
        {"kornia": [BLUR]},
        {"kornia": [{"use": "RandomInvert", "p": 1}]},
        {"kornia": [{"use": "ColorJitter", "brightness": 0.5}]},
    ],
)
def test_photometric_changes_leave_masks_alone(options):
    pixels, masks = torch.rand(4, 3, 31, 45), dots(4, 3, 4)
    result = only(pixels, masks, **options)
    assert torch.equal(result.masks, masks)
    assert not torch.equal(result.pixels, pixels)


def test_brightness_multiplies_each_image_by_its_own_factor():
    pixels = 0.1 + 0.4 * torch.rand(200, 3, 4, 4)
    gains = (only(pixels, brightness=(0.5, 1.5)).pixels / pixels).flatten(1)
    assert gains.std(1).max() < 1e-5
    assert (gains.min(), gains.max()) == pytest.approx((0.5, 1.5), abs=0.05)


def test_noise_has_its_deviation_and_differs_between_images_and_calls():
    grey = torch.full((16, 3, 128, 128), 0.5)
    noise = torch.cat([only(grey, noise=0.05).pixels - 0.5 for _ in range(2)]).flatten(1)
    assert noise.std(1).tolist() == pytest.approx([0.05] * 32, rel=0.02)
    assert (noise.corrcoef() - torch.eye(32)).abs().max() < 0.03


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("options", [PAPER, OFF | {"noise": 1}, {"kornia": [BLUR, GEOMETRIC[0]]}])
def test_a_batch_keeps_its_form_and_the_input_is_untouched(options, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs {device}")
    pixels, masks = torch.rand(4, 3, 31, 45), dots(4, 9, 9)
    batch = Batch(pixels.clone(), torch.arange(4), masks.clone(), torch.arange(4) > 1).to(device)
    result = Classical(**options).build(ImageSpec(31, 45, 3))(batch)
    assert torch.equal(batch.pixels.cpu(), pixels) and torch.equal(batch.masks.cpu(), masks)
    assert (result.pixels.shape, result.pixels.device.type) == (pixels.shape, device)
    assert result.pixels.min() >= 0 and result.pixels.max() <= 1
    assert result.labels is batch.labels and result.masked is batch.masked


def test_the_seed_alone_decides_the_result_however_the_batch_is_sliced(monkeypatch):
    def seeded_run(seed):
        torch.manual_seed(seed)
        result = run(pixels, dots(7, 9, 9), **PAPER, kornia=[BLUR])
        return torch.cat([result.pixels, result.masks], 1)

    pixels = torch.rand(7, 1, 31, 45)
    whole = seeded_run(1)
    monkeypatch.setattr(transform, "VALUES_PER_THREAD", 3000)
    torch.testing.assert_close(seeded_run(1), whole)
    assert not torch.allclose(seeded_run(2), whole)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("RandomGausianBlur", "Did you mean 'RandomGaussianBlur'"),
        ({"use": "RandomAffine", "degres": 3}, "Did you mean 'degrees'"),
        ("RandomGaussianBlur", "rejects its arguments.*kernel_size"),
        ({"use": "RandomRotation", "degrees": "many"}, "rejects its arguments"),
        ({"use": "CenterCrop", "size": 16, "p": 0.001}, "changes the size"),
        ({"use": "RandomHue", "hue": [-0.1, 0.1], "p": 0.001}, "cannot run on 1-channel"),
        ("RandomMixUpV2", "mix labels"),
        ("RandomAffine3D", "2D augmentation"),
        ("AugmentationSequential", "2D augmentation"),
        ("RandomDissolving", "2D augmentation"),
    ],
)
def test_an_unusable_kornia_entry_is_refused_before_training(entry, message):
    with pytest.raises(InputError, match=message):
        check(kornia=[entry])


def test_a_shift_as_large_as_the_image_is_refused():
    with pytest.raises(InputError, match="Lower `shift`"):
        check(shift=24)
