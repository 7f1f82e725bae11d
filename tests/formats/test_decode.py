import shutil
import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from defaug import InputError, Split, load_images
from defaug.formats.decode import read_photo
from defaug.formats.photo import Photo
from defaug.split.sides import divide
from support import save, texture


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("shift", "white"), [(4, 4095), (8, 65535)])
def test_twelve_bits_keep_their_contrast_at_either_end(tmp_path, suffix, shift, white):
    pixels = texture(0).astype(np.uint16) << shift
    save(tmp_path / f"p/a/x{suffix}", pixels)
    save(tmp_path / f"p/a/y{suffix}", texture(1, level=60).astype(np.uint16) << shift)
    photos = load_images(tmp_path / "p", size=48)
    assert (photos.spec.depth, photos.spec.white) == (16, white)
    assert np.allclose(photos[0][0][0], pixels / white)
    assert photos[1][0].mean() < 0.3


@pytest.mark.parametrize(
    ("mode", "suffix", "channels"),
    [
        ("L", "png", 1),
        ("LA", "png", 1),
        ("1", "png", 1),
        ("P", "png", 3),
        ("RGB", "bmp", 3),
        ("RGBA", "png", 3),
        ("CMYK", "jpg", 3),
    ],
)
def test_every_mode_becomes_grey_or_rgb(tmp_path, mode, suffix, channels):
    colour = np.dstack([texture(0, level=level) for level in (200, 120, 40)])
    (tmp_path / "p").mkdir()
    (image := Image.fromarray(colour).convert(mode)).save(tmp_path / f"p/x.{suffix}", quality=98)
    pixels = load_images(tmp_path / "p", size=48)[0][0]
    assert len(pixels) == channels
    expected = np.asarray(image.convert("RGB")).transpose(2, 0, 1)[:channels] / 255
    assert np.abs(pixels.numpy() - expected).mean() < 0.01


def test_grey_in_three_channels_stays_one(tmp_path):
    save(tmp_path / "p/x.jpg", np.dstack([texture(0)] * 3))
    assert load_images(tmp_path / "p").spec.channels == 1


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_exif_rotation_keeps_the_mask_on_the_defect(tmp_path, orientation, drawn_upright):
    stored = texture(0, (40, 64), level=60)
    stored[2:10, 4:20] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "p").mkdir()
    Image.fromarray(stored).save(tmp_path / "p/x.jpg", exif=exif, quality=98)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "p/x.jpg")))
    save(tmp_path / "p/x_mask.png", ((upright if drawn_upright else stored) > 200).astype(np.uint8))
    source = load_images(tmp_path / "p").source(0)
    assert np.allclose(source.pixels[0, 0], upright / 255, atol=0.02)
    assert torch.equal(source.masks > 0, source.pixels > 0.8)


def test_all_broken_files_are_named_in_one_pass_and_skipping_is_opt_in(photos):
    whole = save(photos / "dark/cut.jpg", texture(50, (200, 200))).read_bytes()
    (photos / "dark/cut.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "dark/empty.png").touch()
    (photos / "dark/text.png").write_text("hello")
    pages = [Image.fromarray(texture(seed)) for seed in (51, 52)]
    pages[0].save(photos / "light/pages.tif", save_all=True, append_images=pages[1:])
    pages[1].save(photos / "light/really-png.jpg", "PNG")
    with pytest.raises(InputError) as raised:
        load_images(photos)
    assert all(
        name in str(raised.value) for name in ("cut.jpg", "empty.png", "text.png", "pages.tif")
    )
    assert len(load_images(photos, skip_broken=True)) == 17


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("kind", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lost_data_is_refused_and_a_padded_one_is_not(tmp_path, mode, kind):
    colours = np.stack([texture(seed, (90, 70)) for seed in range(3)], axis=2)
    Image.fromarray(colours).convert(mode).save(path := tmp_path / "a.jpg", **kind)
    whole = path.read_bytes()
    expected = np.atleast_3d(cv2.imread(path, cv2.IMREAD_ANYCOLOR))[..., ::-1].transpose(2, 0, 1)
    for harmless in (whole, whole[:-2] + bytes(20) + whole[-2:], whole + b"a trailer"):
        path.write_bytes(harmless)
        assert np.array_equal(read_photo(Photo(path, ""))[0], expected)
    path.write_bytes(whole[:-60] + whole[-2:])
    with pytest.raises(InputError, match=r"a\.jpg: the image is damaged"):
        read_photo(Photo(path, ""))


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(photos):
    data = bytearray((photos / "dark/dark0.png").read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (photos / "dark/huge.png").write_bytes(data)
    with pytest.raises(InputError, match=r"huge\.png: has more than"):
        load_images(photos)


def test_one_photo_in_two_classes_names_both_files(photos):
    shutil.copy(photos / "dark/dark0.png", photos / "light/twin.png")
    with pytest.raises(InputError, match=r"dark0\.png.*twin\.png.*two classes"):
        load_images(photos)


def test_a_second_load_decodes_nothing_until_a_file_changes(photos, no_fitting):
    first = load_images(photos)
    save(photos / "dark/dark0.png", texture(99))
    changed = load_images(photos)
    no_fitting(decoding=True)
    assert load_images(photos).key == changed.key != first.key


def test_the_end_of_a_strip_reaches_the_network(tmp_path):
    strip = texture(0, (256, 1600), level=60)
    strip[100:140, 1585:] = 255
    save(tmp_path / "p/x.png", strip)
    train = divide(load_images(tmp_path / "p"), Split(), 0).train
    assert train.spec.width > 4 * train.spec.height
    assert train[0][0][..., -3:].max() > 0.95


@pytest.fixture
def pitted(tmp_path):
    for seed in range(2):
        frame, mask = texture(seed, (2048, 4096), level=60), np.zeros((2048, 4096), np.uint8)
        for y, x in ((1000, 3000), (5, 4090)):
            frame[y, x : x + 3] = mask[y, x : x + 3] = 255
        save(tmp_path / f"p/pit/{seed}.bmp", frame)
        save(tmp_path / f"p/pit/{seed}_mask.png", mask)
    save(tmp_path / "p/ok/0.bmp", texture(9, (512, 512), level=60))
    return tmp_path / "p"


@pytest.mark.parametrize("size", [None, 128])
def test_a_tiny_defect_is_not_resized_away(pitted, size):
    with pytest.raises(InputError, match=r"less than a pixel.*data\.crop"):
        divide(load_images(pitted, size=size), Split(), 0)


def test_crops_hold_their_defect_and_keep_their_frames_group(pitted):
    photos = load_images(pitted, crop=64, good="ok")
    pits = photos.of_class(1)
    batch = pits.batch()
    assert batch.pixels.shape == (4, 1, 64, 64)
    assert batch.masks.sum((1, 2, 3)).tolist() == [3] * 4
    assert batch.pixels[batch.masks > 0].min() == 1
    assert pits.part_numbers == [0, 0, 1, 1]
    assert len(photos.of_class(0)) > 1


def test_a_stuck_pixel_does_not_set_the_scale(tmp_path):
    pixels = texture(0).astype(np.uint16) << 4
    pixels[3, 3] = 65535
    save(tmp_path / "p/x.png", pixels)
    assert load_images(tmp_path / "p").spec.white == 4095


def test_an_empty_mask_gives_no_crops_of_background_as_a_defect(tmp_path):
    save(tmp_path / "p/pit/x.jpg", texture(0))
    save(tmp_path / "p/pit/x.png", np.zeros((48, 48), np.uint8))
    with pytest.raises(InputError, match="no marked defect"):
        load_images(tmp_path / "p", crop=16)
