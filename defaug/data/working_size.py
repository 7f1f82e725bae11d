"""The size, channels and intensity scale that suit some photos."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from defaug.data.options import Data
from defaug.errors import InputError
from defaug.samples.sample import Sample
from defaug.samples.spec import ImageSpec, Size
from defaug.samples.store import PhotoPixels

USUAL_SIDE = 128
SCALES = (1, 1.5, 2, 3, 4)
VANISHED = 0.1


def spec_of(rows: Sequence[Sample], options: Data, size: Size) -> ImageSpec:
    """White is the least usual camera depth that holds the photos."""
    channels = max(row.pixels.shape[0] for row in rows)
    deep = (row.pixels for row in rows if row.pixels.depth == 16)
    if not (peaks := [pixels.peak for pixels in deep if isinstance(pixels, PhotoPixels)]):
        return ImageSpec(*size, channels, native=options.is_native)
    bits = next(bits for bits in (8, 10, 12, 14, 16) if max(peaks) < 1 << bits)
    return ImageSpec(*size, channels, 16, (1 << bits) - 1, options.is_native)


def default_size(rows: Sequence[Sample], options: Data) -> Size:
    """128 px, or a strip of that area; larger if masked defects would keep less than a pixel."""
    if options.crop:
        return options.crop, options.crop
    aspect = statistics.median(row.size[1] / row.size[0] for row in rows)
    stretch = 1 if 0.5 < aspect < 2 else math.sqrt(min(16, max(1 / 16, aspect)))
    # Each class's lowest tenth is passed over, or one stray click in a mask would decide.
    smallest = min((shares[len(shares) // 10] for shares in _shares(rows)), default=1)
    side = USUAL_SIDE * next(
        (s for s in SCALES if smallest * (USUAL_SIDE * s) ** 2 >= 1), SCALES[-1]
    )
    return 16 * round(side / stretch / 16), 16 * round(side * stretch / 16)


def check_defects(rows: Sequence[Sample], options: Data, size: Size) -> list[str]:
    """Refuse a size at which a class's defects vanish, and count those that shrink too far."""
    area = math.prod(size)
    if not (faint := [row for row in rows if 0 < row.defect_share * area < 1]):
        return []
    message = (
        f"at {size[1]} × {size[0]} pixels, {len(faint)} training defects shrink to less than a "
        f"pixel, such as that of {min(faint, key=lambda row: row.defect_share).name}. Cut around "
        f"them with data.crop=128, or raise data.{'model_size' if options.is_native else 'size'}."
    )
    least = VANISHED if options.shape else 1
    if any(statistics.median(shares) * area < least for shares in _shares(rows)):
        raise InputError(message)
    return [message[0].upper() + message[1:]]


def _shares(rows: Sequence[Sample]) -> list[list[float]]:
    """For each class with marked defects, their shares of their photos, from the least."""
    shares = defaultdict(list)
    for row in rows:
        if row.defect_share:
            shares[row.label].append(row.defect_share)
    return list(map(sorted, shares.values()))
