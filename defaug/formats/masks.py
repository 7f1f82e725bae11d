"""Tell masks from photos by their names, and pair them."""

import re
from collections import defaultdict
from pathlib import Path

from defaug.formats.files import Files
from defaug.formats.photo import SIDE_NAMES

MASK_FOLDERS = {"masks", "mask", "ground_truth", "groundtruth", "gt"}
IMAGE_FOLDERS = {"images", "imgs", "img", "jpegimages"}
_MASK_ENDING = re.compile(r"[_-](mask|gt|label)$", re.IGNORECASE)


def pair_masks(files: Files) -> tuple[dict[Path, Path | None], list[Path]]:
    """Each photo's mask if it has one, and the masks that belong to no photo."""

    def key(path: Path, stem: str, *, with_side: bool = True) -> tuple[str, ...]:
        skipped = MASK_FOLDERS | IMAGE_FOLDERS | (set() if with_side else SIDE_NAMES.keys())
        return *(part for part in files.parts(path) if part.lower() not in skipped), stem.lower()

    masks: dict[tuple[str, ...], Path] = {}
    spare: set[Path] = set()
    twins: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in files.images:
        in_mask_folder = any(part.lower() in MASK_FOLDERS for part in files.parts(path))
        if in_mask_folder or _MASK_ENDING.search(path.stem):
            masks[key(path, _MASK_ENDING.sub("", path.stem))] = path
            spare.add(path)
        else:
            twins[key(path, path.stem)].append(path)

    pairs: dict[Path, Path | None] = {}
    for name, paths in twins.items():
        mask = masks.get(name) or masks.get(key(paths[0], paths[0].stem, with_side=False))
        if len(paths) > 1 and mask is None:
            mask = _lossless_twin(paths)
        pairs |= {path: mask for path in paths if path != mask}
    return pairs, sorted(spare - set(pairs.values()))


def _lossless_twin(paths: list[Path]) -> Path | None:
    """Of `x.jpg` and `x.png`, the PNG is the mask."""
    suffixes = [path.suffix.lower() for path in paths]
    if len(set(suffixes)) > 1:
        for suffix in (".png", ".bmp"):
            if suffix in suffixes:
                return paths[suffixes.index(suffix)]
    return None
