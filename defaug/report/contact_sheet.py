"""A picture of what the network will see of a data set."""

import io
import math
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo
from torch.nn.functional import interpolate, max_pool2d

from defaug.data.load import Photos
from defaug.errors import InputError
from defaug.formats.files import CONTACT_SHEET
from defaug.pictures import grid
from defaug.runs.files import refuse_to_replace, replacing

SHEET_COLUMNS = 10
SHEET_CELL = 128
SHEET_CLASSES = 60
_MARK = "Software", "defaug contact sheet"


def write_contact_sheet(photos: Photos, path: Path | None, overwrite: bool) -> Path:
    """Without a path, it takes the first usual name that is free or holds this very sheet."""
    content, usual = _sheet(photos), Path(CONTACT_SHEET)
    if path is None:
        names = (usual.with_stem(f"{usual.stem}-{n}") if n > 1 else usual for n in count(1))
        path = next(p for p in names if not p.exists() or _holds(p, None if overwrite else content))
    homes = {photos.listing.root, *(photo.path.parent for photo in photos.listing.photos)}
    place = path.absolute().parent.resolve()
    is_among_photos = any(place.is_relative_to(home.resolve()) for home in homes)
    if path.suffix.lower() != ".png" or (is_among_photos and not path.name.startswith(usual.stem)):
        raise InputError(f"{path}: the contact sheet must be a .png outside the photos' folder.")
    if path.exists() and not _holds(path, None):
        raise InputError(f"{path}: exists, and is not a contact sheet. Name a new file.")
    if not _holds(path, content):
        refuse_to_replace(path, overwrite)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def _holds(path: Path, content: bytes | None) -> bool:
    """Whether a file is this contact sheet, or with no `content`, any."""
    with suppress(OSError), Image.open(path) as image:
        return path.read_bytes() == content if content else image.info.get(_MARK[0]) == _MARK[1]
    return False


def _sheet(photos: Photos) -> bytes:
    """A row for each class, one photo from each of its first parts, with masks outlined in red."""
    height, width = photos.spec.size
    scale = SHEET_CELL / math.sqrt(height * width)
    cell = max(1, round(height * scale)), max(1, round(width * scale))
    columns = max(2, SHEET_COLUMNS * SHEET_CELL // cell[1])
    strips = []
    for label, name in enumerate(photos.classes[:SHEET_CLASSES]):
        mine = photos.of_class(label)
        if not mine.rows:
            continue
        batch = mine.with_rows(
            list({row.group or row.id: row for row in mine.rows}.values())[:columns]
        ).batch()
        pixels = interpolate(batch.pixels, cell, mode="area").expand(-1, 3, -1, -1)
        if batch.masks is not None:
            inside = (interpolate(batch.masks, cell, mode="area") > 0).float()
            ring = max_pool2d(inside, 5, 1, 2) > max_pool2d(inside, 3, 1, 1)
            pixels = torch.where(ring, torch.tensor([1.0, 0, 0])[:, None, None], pixels)
        strip = grid(pixels, columns).transpose(1, 2, 0)
        title = Image.new("RGB", (strip.shape[1], 26), "white")
        # The built-in font has Latin letters only, so the number also tells the class.
        text = f"{label + 1}. {name}: {len(mine)} photos, seen at {width} x {height}"
        ImageDraw.Draw(title).text((2, 5), text, "black", ImageFont.load_default(15))
        strips += [np.asarray(title), strip]
    (info := PngInfo()).add_text(*_MARK)
    Image.fromarray(np.concatenate(strips)).save(file := io.BytesIO(), "PNG", pnginfo=info)
    return file.getvalue()
