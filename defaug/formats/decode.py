"""From a file, or an image in memory, to upright grey or RGB pixels."""

import io
import logging
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from defaug.defects import Array
from defaug.errors import InputError

MOST_PIXELS = 170_000_000
SUFFIXES = {
    *(".avif", ".bmp", ".dib", ".gif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
UNREADABLE_SUFFIXES = {
    *(".heic", ".heif", ".hif", ".jxl", ".jxr", ".psb", ".psd", ".xcf", ".tga", ".pcx"),
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef"),
    *(".raf", ".raw", ".rw2", ".srw", ".x3f"),
    *(".czi", ".dcm", ".dicom", ".diconde", ".dm3", ".dm4", ".exr", ".fits", ".hdr", ".lif"),
    *(".nd2", ".pfm"),
}
_DAMAGED = "the image is damaged or cut off"
_TOO_LARGE = f"has more than {MOST_PIXELS:,} pixels. Cut it into tiles"
_LOST_DATA = re.compile("premature end|bad huffman|instead of RST", re.I)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff]")
_FIRST_RESTART, _END_OF_IMAGE, _START_OF_SCAN = 0xD0, 0xD9, 0xDA
_BAIT = b"\x00" + b"\xa5" * 16
_RGB, _BGR = (0, 1, 2), (2, 1, 0)
SIDEWAYS = 5, 6, 7, 8
"""The EXIF orientations that swap height and width."""
_FLIP_CODES = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}

_Decoded = tuple[Array, tuple[int, int, int], int]
"""Upright (H, W) or (H, W, C) pixels, the places of red, green and blue, and the orientation."""

# The limit above replaces Pillow's warning, and errors here name the file, which these logs don't.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_pixels(path: Path) -> tuple[Array, int]:
    """Upright (C, H, W) pixels at their own depth, and the EXIF orientation that was applied."""
    with _failures_named(path):
        if path.suffix.lower() in UNREADABLE_SUFFIXES:
            raise ValueError(f"defaug cannot read {path.suffix} images. Save it as PNG")
        image, order, orientation = _decode(path.read_bytes())
        if image.dtype not in (np.uint8, np.uint16):
            raise ValueError(f"has {image.dtype} pixels. Save it with 8 or 16 bits, unsigned")
        return _planes(image, order), orientation


def pixels_of(image: Image.Image | Array) -> Array:
    """(C, H, W) pixels by the rules for files: uint8, uint16, or float32 in [0, 1]."""
    with _failures_named("The image"):
        if isinstance(image, Image.Image):
            image.load()  # which turns a TIFF upright by itself
            image = _upright(_from_pillow(image), _orientation(image))
        if not isinstance(image, np.ndarray):
            raise ValueError(f"is a {type(image).__name__}. Give a Pillow image or a numpy array")
        if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ValueError(
                f"has the shape {image.shape}. Give (height, width), or (height, width, channels) "
                "with 1, 3 or 4 channels in RGB order"
            )
        wanted = "Give uint8, uint16, or floats from 0 to 1"
        is_float = image.dtype.kind == "f"
        if not is_float and image.dtype.name not in ("uint8", "uint16"):
            raise ValueError(f"has {image.dtype} pixels. {wanted}")
        dtype = "float32" if is_float else image.dtype.name
        pixels = _planes(np.require(image, dtype, ["C", "W"]), _RGB)
        if is_float and not 0 <= pixels.min() <= pixels.max() <= 1:
            raise ValueError(f"has values from {pixels.min():g} to {pixels.max():g}. {wanted}")
        return pixels


@contextmanager
def _failures_named(name: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise InputError(f"{name}: {_TOO_LARGE}.") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: not an image in a known format.") from None
    except Exception as error:  # on damaged bytes, the decoders raise errors of every kind
        cause = getattr(error, "strerror", None) or str(error).strip() or _DAMAGED
        if isinstance(error, MemoryError) or re.search("Insufficient memory|bad_alloc", cause):
            cause = "there is not enough memory to decode it. Cut it into tiles, or free memory"
        raise InputError(f"{name}: {cause.rstrip('.')}.") from None


def _decode(data: bytes) -> _Decoded:
    """OpenCV decodes what it reads right, since stored ids are hashes of its pixels."""
    if not data:
        raise ValueError("the file is empty")
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _decode_tiff(data)
    with Image.open(io.BytesIO(data)) as header:
        kind = header.format
        # A camera's JPEG may hold a preview as a second frame.
        _check_extent(*header.size, kind != "MPO" and getattr(header, "is_animated", False))
        # Asking a PNG without the chunk for its EXIF would decode it.
        orientation = _orientation(header) if kind != "PNG" or "exif" in header.info else 1
        if kind in ("JPEG", "MPO"):
            checked = _decode_jpeg(data, header.mode)
            if header.mode != "CMYK":  # which each decoder rounds in its own way
                return _upright(checked, orientation), _RGB, orientation
        # An AVIF states its turn outside its EXIF, where only Pillow looks.
        flags = cv2.IMREAD_IGNORE_ORIENTATION if kind == "AVIF" else 0
        if kind != "GIF" and (image := _with_opencv(data, flags)) is not None:
            return _upright(image, orientation if flags else 1), _BGR, orientation
        if kind not in ("AVIF", "BMP", "DIB", "GIF"):
            raise ValueError(_DAMAGED)
        return _upright(_from_pillow(header), orientation), _RGB, orientation


def _check_extent(width: int, height: int, has_more_pages: bool) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(_TOO_LARGE)
    if has_more_pages:
        raise ValueError("has several pages or frames. Save each as its own file")


def _with_opencv(data: bytes, flags: int = 0) -> Array | None:
    flags |= cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags)


def _decode_jpeg(data: bytes, mode: str) -> Array:
    """OpenCV would paint lost data grey, and print libjpeg's warnings."""
    try:
        image: Array = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else "RGB", strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise ValueError(_DAMAGED) from None
        # A harmless quirk, such as a camera's padding, ended the check before the data did.
        baited = zlib.crc32(_leniently(_with_bait(data)).data)
        if zlib.crc32((image := _leniently(data)).data) != baited:
            raise ValueError(_DAMAGED) from None
    return image


def _leniently(jpeg: bytes) -> Array:
    try:
        return _from_pillow(Image.open(io.BytesIO(jpeg)))
    except OSError:
        raise ValueError(_DAMAGED) from None


def _with_bait(jpeg: bytes) -> bytes:
    """The JPEG with more data after each stretch, which changes its pixels only if some is lost."""
    jpeg += bytes([0xFF, _END_OF_IMAGE])  # a file that was cut off has none
    pieces, copied, position, restarts, in_scan = [], 0, 2, 0, False
    while marker := _JPEG_MARKER.search(jpeg, position):
        code, position = marker[0][1], marker.end()
        next_restart = _FIRST_RESTART + restarts % 8
        if in_scan:
            pieces += [jpeg[copied : marker.start()], _BAIT]
            copied = marker.start()
        if _FIRST_RESTART <= code < _FIRST_RESTART + 8:
            if code != next_restart:
                raise ValueError(_DAMAGED)
            restarts += 1
            continue
        if in_scan:
            pieces += [bytes([0xFF, next_restart]), _BAIT]
        if code == _END_OF_IMAGE:
            break
        position += int.from_bytes(jpeg[position : position + 2])
        restarts, in_scan = 0, code == _START_OF_SCAN
    return b"".join([*pieces, jpeg[copied:]])


def _decode_tiff(data: bytes) -> _Decoded:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        if not tiff.pages:
            raise ValueError(_DAMAGED)
        page = tiff.pages.first
        _check_extent(page.imagewidth, page.imagelength, tiff.pages.is_multipage)
        orientation = int(page.tags.valueof("Orientation", 1))
        bits, kinds = page.bitspersample, tifffile.PHOTOMETRIC
        is_inverted = page.photometric == kinds.MINISWHITE
        is_planar = page.axes.startswith("S")
        is_direct = bits >= 8 and page.photometric <= kinds.RGB
        # OpenCV reads these without an error, and wrongly.
        is_misread = bool(page.extrasamples) or (bits > 8 and (is_inverted or is_planar))
        is_misread = (is_direct and is_misread) or (page.is_tiled and orientation != 1)
        if not is_misread and (image := _with_opencv(data)) is not None:
            return image, _BGR, orientation
        if not is_direct:
            if bits > 8:
                raise ValueError("is a kind of TIFF that defaug cannot read. Save it as PNG")
            return _from_pillow(Image.open(io.BytesIO(data))), _RGB, orientation
        if not all(page.databytecounts):
            raise ValueError(_DAMAGED)
        image = page.asarray(maxworkers=1)
    image = np.atleast_3d(np.moveaxis(image, 0, 2) if is_planar else image)
    image = np.ascontiguousarray(image[..., : 3 if page.photometric == kinds.RGB else 1])
    if image.dtype not in (np.uint8, np.uint16):
        return image, _RGB, orientation
    if is_inverted:
        image ^= (1 << bits) - 1
    image <<= 8 * image.itemsize - bits  # packed bits go to the high end, as in OpenCV
    return _upright(image, orientation), _RGB, orientation


def _from_pillow(image: Image.Image) -> Array:
    if image.mode == "I":  # how Pillow holds some 16-bit files
        values = np.asarray(image)
        return values.astype(np.uint16) if 0 <= values.min() <= values.max() < 1 << 16 else values
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)
    if image.mode in ("1", "La", "LA"):
        image = (image.convert("LA") if image.mode == "La" else image).convert("L")
    elif image.mode not in ("L", "F", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.array(image)


def _orientation(image: Image.Image) -> int:
    orientation: int = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation


def _upright(image: Array, orientation: int) -> Array:
    if orientation in SIDEWAYS:
        image = cv2.transpose(image)
    if orientation in _FLIP_CODES:
        cv2.flip(image, _FLIP_CODES[orientation], image)
    return image


def _planes(image: Array, order: tuple[int, int, int]) -> Array:
    """(C, H, W) without alpha, and with one channel where the three are equal."""
    if image.shape[2:] in ((), (1,)):
        return image.reshape(1, *image.shape[:2])
    if _is_grey(image):
        return cv2.extractChannel(image, 0)[None]
    planes = np.empty((3, *image.shape[:2]), image.dtype)
    cv2.mixChannels([image], list(planes), [order[0], 0, order[1], 1, order[2], 2])
    return planes


def _is_grey(image: Array) -> bool:
    """Goes by strips, which need little memory and end early on a colour photo."""
    strips = (cv2.split(image[top : top + 64]) for top in range(0, len(image), 64))
    return all(np.array_equal(a, b) and np.array_equal(b, c) for a, b, c, *_ in strips)
