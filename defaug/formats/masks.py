"""Tell masks from photos, by their names and their pixels, and pair them."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.files import Files
from defaug.formats.good_names import is_good_name, words_of
from defaug.formats.mask_pixels import Look, is_plain, look_at
from defaug.formats.photo import Mask, Photo
from defaug.formats.places import IMAGE_WORD, MASK_WORD, Namesakes, place_of
from defaug.runtime.threads import in_threads

MOSTLY_MASKED = 0.9
_AFFIX = re.compile(rf"^({MASK_WORD})([ ._-]|(?=\d)|$)|([ ._-]|(?<=\d))({MASK_WORD})([_-]?\d+)?$")
_SURELY = re.compile("masks?|gt|ground_?truth|label")
_SECOND = re.compile("[._-](instances?(_?ids)?|colou?r|vi[sz])$", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_UNPAIRED = (
    "looks like a mask, as do others, but no photo has its name. Name masks after their photos, "
    "or set data.masks=false."
)
_LOSSLESS = (".png", ".bmp", ".gif", ".pgm", ".pbm", ".tif", ".tiff")


@dataclass(frozen=True)
class Sorted:
    """A folder's images, by what they are."""

    photos: dict[Path, list[Mask]]
    """Each photo with its masks."""
    stray: list[Path] = field(default_factory=list)
    """Masks without a photo."""
    doubts: list[str] = field(default_factory=list)
    """Why some of the photos may not be photos."""


@dataclass(frozen=True)
class _Family:
    """Files that are named alike and lie alike, so that a few of them speak for all."""

    is_named: bool
    """Their names or their folder's name have a word for masks."""
    is_sure: bool
    stems: dict[Path, str] = field(default_factory=dict)
    """The stem of each one's photo, if it is a mask."""


def sort_images(files: Files, images: Sequence[Path]) -> Sorted:
    families = _families(files, images)
    suspects = [family for family in families if _is_suspect(family)]
    paths = [path for family in suspects for path in family.stems]
    looks = dict(zip(paths, in_threads(look_at, paths), strict=True))
    like_masks = {p for f in suspects for p in f.stems if _is_like_a_mask(looks[p], f.is_sure)}
    found = Sorted({path: [] for path in images if path not in like_masks})
    if not like_masks and not any(family.is_sure for family in families):
        return found

    unsure = {path: stem for f in families if f.is_sure for path, stem in f.stems.items()}
    plain = [path for path in found.photos if path not in unsure]
    by_stem = Namesakes(files, plain)
    by_number = cache(lambda: Namesakes(files, plain, _by_numbers(plain)))
    # A blank image may as well be a photo of a dark, sound surface.
    has_marks = any(looks[path].values for path in like_masks)
    peopled = set(map(files.parts, plain))
    for family in suspects:
        masks = [path for path in family.stems if path in like_masks]
        # A two-tone product looks like a mask itself, but masks never fill the good class.
        homes = set(map(files.parts, masks))
        is_product = all(
            home not in peopled and any(map(is_good_name, home[-1:])) for home in homes
        )
        is_photos = is_product or len(masks) < len(family.stems) or not has_marks or not plain
        if is_photos and not family.is_named:
            found.photos.update({path: [] for path in masks})
            continue
        owners = {m: by_stem.above(m) or by_stem.beside(m, family.stems[m]) for m in masks}
        if not any(owners.values()):
            owners = {mask: by_number().beside(mask) for mask in masks}
        if not family.is_named and 2 * sum(map(bool, owners.values())) <= len(masks):
            found.photos.update({path: [] for path in masks})
            if any(len(looks[path].values) == 1 for path in masks) and len(masks) > 1:
                found.doubts.append(f"{masks[0]}: {_UNPAIRED}")
            continue
        for mask, photos in owners.items():
            for photo in photos:
                found.photos[photo].append(Mask(mask, looks[mask].values))
            if not photos:
                found.stray.append(mask)
    if len(found.stray) > 1 and not any(found.photos.values()):
        found.doubts.append(f"{found.stray[0]}: {_UNPAIRED}")
    for path, stem in unsure.items():
        if path not in like_masks:
            _settle(path, by_stem.nearest(stem, files.parts(path)), files, found)
    return replace(found, photos={p: found.photos[p] for p in images if p in found.photos})


def _settle(path: Path, namesakes: list[Path], files: Files, found: Sorted) -> None:
    """A file that is named like a mask, but does not look like one."""
    place = place_of(files.parts(path))
    bare = [photo for photo in namesakes if not found.photos[photo]]
    if bare and not look_at(path).flatness:
        found.photos[bare[0]].append(Mask(path, look_at(path).values))
        del found.photos[path]
    elif photo := next((p for p in bare if place_of(files.parts(p)) == place), None):
        found.doubts.append(
            f"{path}: is named like the mask of {photo.name} but looks like a photo. "
            "If both are photos, set data.masks=false."
        )


def _families(files: Files, images: Sequence[Path]) -> list[_Family]:
    named = [(path, files.parts(path), *path.name.lower().rpartition(".")) for path in images]
    suffixes = defaultdict(list)
    for _, folders, stem, _, suffix in named:
        suffixes[folders, stem].append(f".{suffix}")
    families: dict[object, _Family] = {}
    for path, folders, stem, _, suffix in named:
        own, affix, is_twin = stem, "", False
        if match := _AFFIX.search(stem):
            own, affix = stem[: match.start()] + stem[match.end() :], match[1] or match[4]
        elif len(twins := suffixes[folders, stem]) > 1:  # of x.jpg and x.png, the PNG is the mask
            is_twin = f".{suffix}" == next((s for s in _LOSSLESS if s in twins), None)
        elif (folders, shorter := re.sub("[._-][^._-]*$", "", stem)) in suffixes:
            own = shorter
        pattern, word = _folder_kind(folders)
        key = pattern, suffix, affix, is_twin, own != stem
        if key not in families:
            is_sure = any(map(_SURELY.fullmatch, (affix, word)))
            is_sure |= is_twin and suffix in ("png", "bmp")
            families[key] = _Family(is_sure or bool(affix or word), is_sure)
        families[key].stems[path] = own
    return list(families.values())


@cache
def _folder_kind(folders: tuple[str, ...]) -> tuple[str, str]:
    """The folders without their numbers, and the innermost that has a word for masks."""
    found = ""
    for folder in folders:
        if any(re.fullmatch(MASK_WORD, word) for word in (*words_of(folder), folder.lower())):
            found = folder.lower()
        elif re.fullmatch(IMAGE_WORD, folder.lower()) and not _SURELY.fullmatch(found):
            found = ""
    return _DIGITS.sub("", "/".join(folders)), found


def _is_suspect(family: _Family) -> bool:
    first = list(family.stems)[:3]
    if not family.is_named and not is_plain(first[0]):
        return False
    judge = any if family.is_named else all
    return judge(_is_like_a_mask(look_at(path), family.is_sure) for path in first)


def _is_like_a_mask(look: Look, is_sure: bool) -> bool:
    """Without a sure name it must also be mostly black, unlike a part on a white backdrop."""
    if is_sure:
        return look.flatness >= 0.7
    return look.flatness >= 0.9 and sum(value.share for value in look.values) < MOSTLY_MASKED


def _by_numbers(photos: Sequence[Path]) -> Callable[[str], str]:
    """A stem's numbers, without those in an ending that all photos have, such as `_8bit`."""
    endings = {re.sub(r".*(?=[._-])", "", photo.stem) for photo in photos}
    ending = endings.pop() if len(endings) == 1 and re.match(r"[._-].*\D$", min(endings)) else ""
    return lambda stem: " ".join(str(int(n)) for n in _DIGITS.findall(stem.removesuffix(ending)))


def chosen(masks: Sequence[Mask], files: Files) -> tuple[Mask, ...]:
    """A photo's masks, without those that draw the same defects again in another way."""

    def home(mask: Mask) -> tuple[bool, str]:
        word = _folder_kind(files.parts(mask.path))[1]
        is_second = re.search("object|instance|colou?r|vis", word) or _SECOND.search(mask.path.stem)
        return bool(is_second), word

    best = min(map(home, masks), default=None)
    return tuple(mask for mask in masks if home(mask) == best)


def looked_into(photos: Sequence[Photo]) -> list[Photo]:
    """With the values of the masks that a table or a manifest names."""
    paths = [photo.mask for photo in photos if photo.mask and not photo.masks]
    looks = dict(zip(paths, in_threads(look_at, paths), strict=True))
    return [
        replace(p, masks=(Mask(p.mask, looks[p.mask].values),)) if p.mask in looks else p
        for p in photos
    ]


def refuse_inverted(photos: Iterable[Photo]) -> None:
    masks = (mask for photo in photos for mask in photo.masks)
    shares = {m.path: sum(v.share for v in m.values if v.label != "") for m in masks}
    drawn = {path: share for path, share in shares.items() if share}
    if drawn and statistics.median(drawn.values()) > MOSTLY_MASKED:
        raise InputError(
            f"the masks, such as {next(iter(drawn))}, cover most of their photos. Draw defects "
            "white on black, or set data.masks=false."
        )
