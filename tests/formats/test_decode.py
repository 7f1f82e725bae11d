import io
import re
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from defaug.errors import InputError
from defaug.formats.decode import SUFFIXES, pixels_of, read_pixels

NOISE = np.random.default_rng(0).integers(0, 256, (72, 88, 4), np.uint8)
COLOUR = cv2.GaussianBlur(NOISE[..., :3], (0, 0), 1)
GREY = COLOUR[..., 0].copy()
DEEP = COLOUR.astype(np.uint16) * 251


def planes(image):
    return np.atleast_3d(image).transpose(2, 0, 1)


def error_of(path, expected):
    pixels = read_pixels(path)[0]
    assert pixels.shape == planes(expected).shape and pixels.flags.c_contiguous
    return np.abs(pixels.astype(int) - planes(expected)).mean()


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("suffix", sorted(SUFFIXES))
def test_every_listed_suffix_decodes(tmp_path, suffix):
    Image.fromarray(GREY).save(path := tmp_path / f"x{suffix}", quality=98, lossless=True)
    assert error_of(path, GREY) < 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_colour_keeps_its_depth(tmp_path, suffix):
    cv2.imwrite(path := tmp_path / f"x{suffix}", DEEP[..., ::-1])
    assert error_of(path, DEEP) == 0


@pytest.mark.parametrize(
    "name", ["LA.png", "1.png", "P.png", "P.gif", "RGB.bmp", "RGBA.png", "LA.tif", "RGBA.tif"]
)
def test_every_mode_becomes_grey_or_rgb_without_alpha(tmp_path, name):
    mode = name.split(".")[0]
    (image := Image.fromarray(NOISE).convert("RGB" if mode == "P" else "RGBA").convert(mode)).save(
        tmp_path / name
    )
    assert error_of(tmp_path / name, image.convert("L" if mode in ("LA", "1") else "RGB")) == 0
    assert np.array_equal(pixels_of(image), read_pixels(tmp_path / name)[0])


def test_three_channels_become_one_only_if_equal_everywhere(tmp_path):
    cv2.imwrite(path := tmp_path / "x.png", image := np.dstack([GREY] * 3))
    assert error_of(path, GREY) == 0
    image[-1, -1, 1] += 1
    cv2.imwrite(path, image)
    assert error_of(path, image) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["RGB.jpg", "L.png", "RGB.avif", "RGB.tif", "RGBA.tif"])
def test_photos_come_upright(tmp_path, orientation, name):
    image = Image.fromarray(COLOUR).convert(name.split(".")[0])
    lossy = {} if name.endswith("tif") else {"quality": 100}
    image.save(path := tmp_path / name, exif=turned(orientation), **lossy)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    assert upright.size == (image.size[::-1] if orientation > 4 else image.size)
    assert error_of(path, np.atleast_3d(upright)[..., :3]) < 1
    assert read_pixels(path)[1] == orientation
    assert np.array_equal(pixels_of(Image.open(io.BytesIO(path.read_bytes()))), planes(upright)[:3])


@pytest.mark.parametrize("suffix", [".gif", ".avif", ".tif", ".webp", ".png"])
def test_several_frames_are_refused(tmp_path, suffix):
    first, second = Image.fromarray(GREY), Image.fromarray(255 - GREY)
    first.save(path := tmp_path / f"x{suffix}", save_all=True, append_images=[second])
    with pytest.raises(InputError, match=rf"x\{suffix}: has several"):
        read_pixels(path)


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (COLOUR, {"compression": "zstd"}, COLOUR),
        (DEEP, {"compression": "zstd", "predictor": True}, DEEP),
        (GREY > 128, {"compression": "zstd", "photometric": "minisblack"}, (GREY > 128) * 255),
        (planes(DEEP), {"planarconfig": "separate", "photometric": "rgb"}, DEEP),
        (DEEP[..., 0], {"photometric": "miniswhite", "byteorder": ">"}, ~DEEP[..., 0]),
        (DEEP[..., :2], {"photometric": "minisblack", "extrasamples": [2]}, DEEP[..., 0]),
    ],
)
def test_rarer_tiffs_keep_their_values(tmp_path, stored, options, expected):
    tifffile.imwrite(path := tmp_path / "x.tif", stored, **options)
    assert error_of(path, expected) == 0


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_tiff_bits_go_to_the_high_end(tmp_path, bits):
    values = DEEP[..., 0] >> (16 - bits)
    packed = np.packbits((values[..., None] >> np.arange(bits)[::-1] & 1).astype(bool))
    tifffile.imwrite(path := tmp_path / "x.tif", packed.reshape(len(values), -1))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(values.shape[1])
        tiff.pages[0].tags["BitsPerSample"].overwrite(bits)
    assert error_of(path, values << (16 - bits)) == 0


@pytest.mark.parametrize("header_bytes", [56, 108, 124])
def test_a_sixteen_bit_bmp_loads_with_any_header(tmp_path, header_bytes):
    rows = struct.pack("<4H", 0xF800, 0x07E0, 0x001F, 0xFFFF)
    header = struct.pack("<3I2H2I16x3I", header_bytes, 4, 1, 1, 16, 3, 8, 0xF800, 0x07E0, 0x001F)
    start = struct.pack("<2sI4xI", b"BM", 22 + header_bytes, 14 + header_bytes)
    (path := tmp_path / "x.bmp").write_bytes(start + header.ljust(header_bytes, b"\0") + rows)
    assert error_of(path, [[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]]) == 0


QUIRKS = {
    "none": lambda jpeg: jpeg,
    "trailer": lambda jpeg: jpeg + b"a trailer",
    "padded end": lambda jpeg: jpeg[:-2] + bytes(12) + jpeg[-2:],
    "padded header": lambda jpeg: jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "padded restarts": lambda jpeg: re.sub(rb"(?=\xff[\xd0-\xd7])", bytes(10), jpeg),
}


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize(
    "kind", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"exif": turned(6)}]
)
def test_a_jpeg_that_lost_data_is_refused_whatever_its_quirk(tmp_path, mode, kind, quirk):
    Image.fromarray(NOISE).convert(mode).save(path := tmp_path / "a.jpg", **kind)
    whole, expected = path.read_bytes(), cv2.imread(path, cv2.IMREAD_ANYCOLOR)
    path.write_bytes(QUIRKS[quirk](whole))
    assert error_of(path, np.atleast_3d(expected)[..., ::-1]) == 0
    path.write_bytes(QUIRKS[quirk](whole[:-150] + whole[-2:]))
    with pytest.raises(InputError, match=r"a\.jpg: the image is damaged"):
        read_pixels(path)


@pytest.mark.parametrize(("first", "last"), [(3, 5), (7, None), (1, 9)])
def test_a_padded_jpeg_that_lost_whole_restart_intervals_is_refused(tmp_path, first, last):
    Image.fromarray(GREY).save(path := tmp_path / "a.jpg", restart_marker_blocks=4)
    padded = QUIRKS["padded restarts"](path.read_bytes())
    starts = [found.start() for found in re.finditer(rb"\xff[\xd0-\xd7]", padded)]
    path.write_bytes(padded[: starts[first]] + padded[starts[last] if last else -2 :])
    with pytest.raises(InputError, match="damaged"):
        read_pixels(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".gif", ".avif", ".tif", ".webp"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_a_cut_off_file_is_named(tmp_path, suffix, share):
    Image.fromarray(COLOUR).save(path := tmp_path / f"x{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"x\{suffix}: "):
        read_pixels(path)


@pytest.mark.parametrize("name", ["x.HEIC", "x.dng", "x.jxl", "x.dcm"])
def test_an_unreadable_format_says_how_to_save_it(tmp_path, name):
    Image.fromarray(GREY).save(tmp_path / name, "TIFF")
    with pytest.raises(InputError, match=f"{name}.*Save it as PNG"):
        read_pixels(tmp_path / name)


def test_float_pixels_in_a_file_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", GREY.astype(np.float32), compression="zstd")
    with pytest.raises(InputError, match=r"x\.tif: has float32 pixels"):
        read_pixels(tmp_path / "x.tif")


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(tmp_path):
    data = bytearray(cv2.imencode(".png", GREY)[1])
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(InputError, match=r"huge\.png: has more than"):
        read_pixels(tmp_path / "huge.png")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_running_out_of_memory_names_the_file(tmp_path):
    for name in ("big.jpg", "big.png"):
        Image.new("RGB", (4000, 4000), (9, 99, 199)).save(tmp_path / name)
    program = """
import pathlib, resource, sys
from defaug.formats.decode import InputError, read_pixels
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20),) * 2)
for path in pathlib.Path(sys.argv[1]).glob("big.*"):
    try:
        read_pixels(path)
    except InputError as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert len(re.findall(r"big\.\w+: there is not enough memory", printed)) == 2


@pytest.mark.parametrize("mode", Image.MODES)
def test_a_pillow_image_of_any_mode_gives_pixels(mode):
    pixels = pixels_of(Image.new(mode, (5, 4)))
    assert pixels.shape[1:] == (4, 5) and len(pixels) in (1, 3)
    assert pixels.dtype == {"I": np.uint16, "F": np.float32}.get(mode[0], np.uint8)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (GREY, GREY),
        (GREY[..., None], GREY),
        (np.dstack([GREY] * 3), GREY),
        (NOISE, NOISE[..., :3]),
        (COLOUR[::-1, :, ::-1], COLOUR[::-1, :, ::-1]),
        (DEEP.astype(">u2"), DEEP),
        (COLOUR / 255, (COLOUR / 255).astype(np.float32)),
    ],
)
def test_arrays_follow_the_rules_for_files(array, expected):
    pixels = pixels_of(array)
    assert pixels.dtype == expected.dtype and np.array_equal(pixels, planes(expected))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (COLOUR.astype(float), "floats from 0 to 1"),
        (np.full((4, 4), np.nan), "floats from 0 to 1"),
        (GREY.astype(np.int64), "int64.*uint8"),
        (planes(COLOUR), r"\(height, width, channels\)"),
        (GREY[:0], "shape"),
        ([[1, 2]], "list.*numpy array"),
    ],
)
def test_other_arrays_are_told_what_is_wanted(array, message):
    with pytest.raises(InputError, match=message):
        pixels_of(array)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_a_tiled_tiff_comes_upright(tmp_path, orientation, mode):
    (image := Image.fromarray(NOISE).convert(mode)).getexif()[0x0112] = orientation
    colours = np.resize(image.getpalette(), (256, 3)).T * 257 if mode == "P" else None
    options = {"tile": (16, 16), "compression": "zlib", "extratags": [(274, "H", 1, orientation)]}
    palette = {} if colours is None else {"colormap": colours.astype(np.uint16)}
    tifffile.imwrite(path := tmp_path / "x.tif", np.asarray(image), **options, **palette)
    upright = ImageOps.exif_transpose(image).convert("L" if mode == "L" else "RGB")
    assert error_of(path, np.atleast_3d(upright)) == 0


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_padded_jpeg_prints_nothing_and_is_refused_if_cut_off(tmp_path, quirk, capfd):
    Image.fromarray(NOISE[..., :3]).save(path := tmp_path / "a.jpg", restart_marker_rows=1)
    path.write_bytes(whole := QUIRKS[quirk](path.read_bytes()))
    read_pixels(path)
    path.write_bytes(whole[:-150])
    with pytest.raises(InputError, match="damaged"):
        read_pixels(path)
    assert not capfd.readouterr().err
