"""From a file to upright pixels and an aligned mask."""

import io
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from defaug.errors import InputError
from defaug.formats.photo import Photo, Shape
from defaug.samples.defects import Array

MOST_PIXELS = 170_000_000
DAMAGED = "the image is damaged or cut off"
LOST_DATA = re.compile("premature end|bad huffman|instead of RST", re.I)
SUFFIXES = {
    *(".avif", ".bmp", ".dib", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
UNREADABLE_SUFFIXES = {
    *(".heic", ".heif", ".hif", ".jxl", ".jxr", ".psb", ".psd", ".xcf", ".tga", ".pcx"),
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef"),
    *(".raf", ".raw", ".rw2", ".srw", ".x3f"),
    *(".czi", ".dcm", ".dicom", ".diconde", ".dm3", ".dm4", ".exr", ".fits", ".hdr", ".lif"),
    *(".nd2", ".pfm"),
}

# The limit above replaces Pillow's warning, and errors here name the file, which OpenCV's don't.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_photo(photo: Photo) -> tuple[Array, Array | None]:
    """(C, H, W) pixels at their own depth, and an (H, W) mask of 0 and 1 if there is one."""
    pixels, orientation = read_pixels(photo.path)
    size = (pixels.shape[1], pixels.shape[2])
    mask = None
    if photo.mask:
        mask = _align(_read_mask(photo.mask, photo), size, orientation, photo)
    elif photo.shapes is not None:
        stated = photo.annotated_size or size
        if stated not in (size, size[::-1]):
            raise _mismatch(photo, stated, size)
        mask = _align(draw_shapes(photo.shapes, stated), size, orientation, photo)
    return cut(pixels, mask, photo.window)


def cut(
    pixels: Array, mask: Array | None, window: tuple[int, int, int, int] | None
) -> tuple[Array, Array | None]:
    top, left, bottom, right = window or (0, 0, None, None)
    return pixels[:, top:bottom, left:right], None if mask is None else mask[top:bottom, left:right]


def read_pixels(path: Path) -> tuple[Array, int]:
    """Upright RGB or grey pixels, and the EXIF orientation that was applied."""
    if path.suffix.lower() in UNREADABLE_SUFFIXES:
        raise InputError(f"{path}: defaug cannot read {path.suffix} images. Save it as PNG.")
    too_large = f"{path}: has more than {MOST_PIXELS:,} pixels. Cut it into tiles."
    try:
        data = path.read_bytes()
        if not data:
            raise InputError(f"{path}: the file is empty.")
        with Image.open(io.BytesIO(data)) as header:
            if header.width * header.height > MOST_PIXELS:
                raise InputError(too_large)
            _refuse_misread_kinds(header, path)
            # Asking a PNG without the chunk for its EXIF would decode it.
            tagged = header.format != "PNG" or "exif" in header.info
            orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if tagged else 1
        image = _strict_jpeg(data, header.mode) if header.format in ("JPEG", "MPO") else None
        if image is None or orientation != 1 or header.mode == "CMYK":
            image = cv2.imdecode(
                np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
            )
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image in a known format.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, cv2.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    if image is None:
        raise InputError(f"{path}: {DAMAGED}.")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: has {image.dtype} pixels. Save it with 8 or 16 bits, unsigned.")
    if image.ndim == 2:
        return image[None], orientation
    planes = np.empty((3, *image.shape[:2]), image.dtype)
    cv2.mixChannels([image], list(planes), [2, 0, 1, 1, 0, 2])  # from interleaved BGR
    red, green, blue = planes
    is_grey = np.array_equal(red, green) and np.array_equal(green, blue)
    return planes[:1] if is_grey else planes, orientation


def _strict_jpeg(data: bytes, mode: str) -> Array | None:
    """OpenCV would paint lost data grey. None for a harmless quirk, such as a camera's padding."""
    try:
        image: Array = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else "BGR", strict=True)
    except ValueError as error:
        if LOST_DATA.search(str(error)):
            raise ValueError(DAMAGED) from None
        return None
    return image[..., 0] if mode == "L" else image


def _refuse_misread_kinds(header: Image.Image, path: Path) -> None:
    """OpenCV would decode these without an error, and wrongly."""
    # A camera's JPEG may hold a preview as a second frame.
    if header.format != "MPO" and getattr(header, "is_animated", False):
        raise InputError(f"{path}: has several pages. Save each page as its own file.")
    tags = getattr(header, "tag_v2", {})
    if max(tags.get(ExifTags.Base.BitsPerSample, (8,))) > 8:
        if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and len(header.getbands()) > 1:
            raise InputError(f"{path}: is a planar 16-bit TIFF. Save it interleaved, or as PNG.")
        if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
            raise InputError(f"{path}: is a 16-bit TIFF with white as zero. Save it as PNG.")


def looks_like_mask(path: Path) -> bool:
    try:
        return _is_flat(np.bincount(read_pixels(path)[0].max(axis=0).ravel()))
    except InputError:
        return False  # so that it is named with the other unreadable photos


def _is_flat(counts: Array) -> bool:
    """Whether a few grey levels fill most of an image."""
    return bool(np.sort(counts)[-4:].sum() >= 0.7 * counts.sum())


def _mask_levels(path: Path) -> Array:
    """Zero for background: what is transparent, else black, else a palette's first entry."""
    levels: Array = read_pixels(path)[0].max(axis=0)
    with Image.open(path) as image:
        if image.has_transparency_data:
            alpha = np.asarray(image.convert("RGBA").getchannel("A"))
            if not alpha.all():
                return alpha
        return np.asarray(image) if image.mode == "P" and levels.all() else levels


def _read_mask(path: Path, photo: Photo) -> Array:
    levels = _mask_levels(path)
    if not levels.any():
        return np.zeros(levels.shape, np.uint8)
    counts = np.bincount(levels.ravel())
    if photo.mask_is_guessed and not _is_flat(counts):
        raise InputError(
            f"{path}: is named like the mask of {photo.path.name} but looks like a photo. "
            "If both are photos, set data.masks=false."
        )
    # Many levels that reach white are soft edges; a few levels, or only low ones, are class ids.
    is_soft = np.count_nonzero(counts) > 8 and len(counts) > 128
    mask: Array = levels >= (len(counts) // 2 if is_soft else 1)
    return mask.astype(np.uint8)


def draw_shapes(shapes: tuple[Shape, ...], size: tuple[int, int]) -> Array:
    mask = np.zeros(size, np.uint8)
    for shape in shapes:
        points = np.array(shape.points) * (size[::-1] if shape.relative else 1)
        if len(points) > 2:
            cv2.fillPoly(mask, [np.round(points - 0.5).astype(np.int32)], (1,))
        else:
            left, top = points.min(axis=0).round().clip(0).astype(int)
            right, bottom = points.max(axis=0).round().astype(int)
            mask[top : max(bottom, top + 1), left : max(right, left + 1)] = 1
    return mask


def _align(mask: Array, size: tuple[int, int], orientation: int, photo: Photo) -> Array:
    """A mask is taken as drawn on the upright photo, unless only the stored one has its size."""
    if mask.shape == size:
        return mask
    if orientation not in (5, 6, 7, 8) or mask.shape != size[::-1]:
        raise _mismatch(photo, mask.shape, size)
    return mask.T[:: -1 if orientation in (7, 8) else 1, :: -1 if orientation in (6, 7) else 1]


def _mismatch(photo: Photo, annotated: tuple[int, ...], size: tuple[int, int]) -> InputError:
    what = f"mask {photo.mask.name}" if photo.mask else "annotation"
    return InputError(
        f"{photo.path}: is {size[1]} × {size[0]} pixels, but its {what} is "
        f"{annotated[1]} × {annotated[0]}."
    )
