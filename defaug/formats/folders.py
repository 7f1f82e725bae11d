"""Layouts whose labels are in the paths: class folders, name prefixes and MVTec AD."""

from collections.abc import Collection
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.decode import looks_like_mask
from defaug.formats.files import Files, Listing
from defaug.formats.masks import IMAGE_FOLDERS, MASK_FOLDERS, pair_masks
from defaug.formats.options import Reading
from defaug.formats.photo import COPY_ENDING, SIDE_NAMES, Photo


def name_prefix(path: Path) -> str:
    return COPY_ENDING.sub("", path.stem).rpartition("_")[0]


def class_folders(files: Files) -> set[str]:
    return {name for path in files.images if (name := class_folder(files, path))}


def class_folder(files: Files, path: Path) -> str | None:
    structural = IMAGE_FOLDERS | MASK_FOLDERS | SIDE_NAMES.keys()
    return next((part for part in files.parts(path) if part.lower() not in structural), None)


def read_folders(files: Files, layout: str, options: Reading) -> Listing:
    pairs, stray = _with_masks(files) if options.masks else photos_in(files)
    below = {path: _without(files.parts(path), IMAGE_FOLDERS) for path in pairs}
    tops = {parts[0] for parts in below.values() if parts}
    sided = {top for top in tops if top.lower() in SIDE_NAMES}
    if layout == "auto" and sided and sided != tops:
        raise InputError(
            f"{files.root}: '{min(sided)}' may be a side of the split, or a class beside "
            f"'{min(tops - sided)}'. Set data.layout=folders to read every folder as a class."
        )
    has_sides = bool(tops) and sided == tops
    sides = {p: SIDE_NAMES[parts[0].lower()] for p, parts in below.items() if has_sides and parts}
    if has_sides:
        below = {path: parts[1:] for path, parts in below.items() if parts}
    if layout == "auto":
        layout = _choose(files, below)

    if layout == "prefix":
        if unnamed := [path for path in below if not name_prefix(path)]:
            raise InputError(f"{unnamed[0]}: has no class before an underscore in its name.")
        labels = {path: name_prefix(path) for path in below}
    elif any(below.values()):
        labels = {path: parts[0] for path, parts in below.items() if parts}
    else:
        labels = dict.fromkeys(below, files.root.name)
    if layout == "mvtec" or set(sides.values()) == {"train"}:
        sides = {}  # MVTec keeps every defect under test/, and train/ alone is no split

    photos = [
        Photo(path, label, pairs[path], mask_is_guessed=True, side=sides.get(path))
        for path, label in labels.items()
    ]
    loose = [path for path in pairs if path not in labels]
    notes = [
        f"{len(paths)} {what} and were left out, such as {paths[0]}."
        for paths, what in (
            (loose, "images lie outside the class folders"),
            (stray if options.masks else [], "masks have no photo"),
        )
        if paths
    ]
    ignored = [*files.ignored, *files.others, *stray, *loose]
    return Listing(
        layout, files.root, photos, ignored, "good" if layout == "mvtec" else None, notes
    )


def _with_masks(files: Files) -> tuple[dict[Path, Path | None], list[Path]]:
    pairs, stray = pair_masks(files)
    # A class may be called `mask`, and a photo `bottle_label`.
    pairs |= dict.fromkeys(path for path in stray if not looks_like_mask(path))
    return pairs, [path for path in stray if path not in pairs]


def photos_in(files: Files) -> tuple[dict[Path, Path | None], list[Path]]:
    """Like `pair_masks`, but without masks: a file only named like one counts as a photo."""
    pairs = pair_masks(files)[0]
    masks = {path for path in files.images if path not in pairs and looks_like_mask(path)}
    return dict.fromkeys(path for path in files.images if path not in masks), sorted(masks)


def _without(parts: tuple[str, ...], names: Collection[str]) -> tuple[str, ...]:
    return tuple(part for part in parts if part.lower() not in names)


def _choose(files: Files, below: dict[Path, tuple[str, ...]]) -> str:
    folders = {tuple(part.lower() for part in files.parts(path)) for path in files.images}
    if {parts for parts in folders if parts[:1] == ("train",)} == {("train", "good")} and any(
        parts[:1] == ("test",) and parts[1:] != ("good",) for parts in folders
    ):
        return "mvtec"
    loose = [path for path, parts in below.items() if not parts]
    prefixes = {name_prefix(path) for path in loose}
    has_prefixes = 2 <= len(prefixes - {""}) < len(loose) - ("" in prefixes)
    if len(loose) == len(below):
        if has_prefixes and "" in prefixes:
            odd = next(path for path in loose if not name_prefix(path))
            raise InputError(
                f"{odd}: has no class before an underscore, as the other names do. Rename or move "
                "it, or set data.layout=folders to read the folder as one class."
            )
        return "prefix" if has_prefixes else "folders"
    if has_prefixes or 2 * len(loose) > len(below):
        raise InputError(
            f"{files.root}: has photos both loose, such as {loose[0].name}, and in class folders. "
            "Set data.layout=folders to use the folders, or data.layout=prefix to use the names."
        )
    nested = [parts for parts in below.values() if parts]
    inner = {parts[1] if len(parts) > 1 else None for parts in nested}
    has_inner_sides = any(name and name.lower() in SIDE_NAMES for name in inner)
    is_wrapper = len({parts[0] for parts in nested}) == 1 and len(inner - {None}) > 1
    if is_wrapper or has_inner_sides:
        raise InputError(
            f"{files.root}: '{nested[0][0]}' may be a class, or a data set with classes of its "
            f"own. Give the path {files.root / nested[0][0]}, or set data.layout=folders."
        )
    return "folders"
