"""Labels that are in the paths: which level of folders is the classes, or else name prefixes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from defaug.errors import InputError
from defaug.formats.files import Files
from defaug.formats.good_names import is_good_name, words_of
from defaug.formats.options import Reading
from defaug.formats.photo import COPY_ENDING, Photo
from defaug.formats.places import are_numbered, folder_side, is_date, is_structural, side_of

Chain = tuple[str, ...]
_CALENDAR = re.compile(r"(19|20)\d\d/[01]\d(/|$)")
_ONLY_IMAGES = re.compile("(jpeg|png)?images|imgs?", re.I)
_PREVIEW = re.compile(r"vi[sz]|visuali[sz]\w+|(overlay|preview|thumb(nail)?|render)s?|annotated")
_UNLABELLED = re.compile(r"un_?(label+ed|sorted|annotated|classified)|to[ _-]?(label|sort)", re.I)


def name_prefix(path: Path) -> str:
    return COPY_ENDING.sub("", path.stem).rpartition("_")[0]


class Tree:
    """The folders above each photo, without those that name a side or only hold images."""

    def __init__(self, files: Files, photos: Iterable[Photo]) -> None:
        self.files = files
        every = dict.fromkeys(files.parts(photo.path) for photo in photos)
        siblings = defaultdict(set)
        for folders in every:
            for at, name in enumerate(folders):
                if not folder_side(name) and not _ONLY_IMAGES.fullmatch(name):
                    siblings[_slot(folders, at)].add(name)

        def chain(folders: Chain, with_sides: bool) -> Iterator[str]:
            for at, name in enumerate(folders):
                # Beside other classes, `data` is one too, and so is `test` within a side.
                has_rivals = len(others := siblings[_slot(folders, at)]) > (name in others)
                if folder_side(name):
                    is_kept = with_sides or (has_rivals and bool(side_of(folders[:at])))
                else:
                    is_kept = not is_structural(name) or has_rivals
                if is_kept and not _ONLY_IMAGES.fullmatch(name):
                    yield name

        self.with_sides = {folders: tuple(chain(folders, True)) for folders in every}
        self.chains = {folders: tuple(chain(folders, False)) for folders in every}

    def chain(self, photo: Photo) -> Chain:
        return self.chains[self.files.parts(photo.path)]

    def name(self, photo: Photo, level: int | None) -> str:
        return "" if level is None else "".join(self.chain(photo)[level : level + 1])

    def levels(self) -> list[set[str]]:
        depth = max(map(len, self.chains.values()), default=0)
        return [{c[n] for c in self.chains.values() if len(c) > n} for n in range(depth)]

    def level_with(self, test: Callable[[str], bool]) -> int | None:
        """The first level that has such a name, and others beside it."""
        levels = enumerate(self.levels())
        return next((n for n, names in levels if len(names) > 1 and any(map(test, names))), None)


def _slot(folders: Chain, at: int) -> tuple[int, Chain]:
    """The same for the folders that lie side by side, on any side of the split."""
    return at, tuple(name for name in folders[:at] if not folder_side(name))


def without_previews(files: Files, photos: list[Photo]) -> list[Photo]:
    """Beside `images`, a folder such as `overlays` may show the same photos again."""
    homes = {files.parts(photo.path)[-1:] for photo in photos}
    homes = {home for home in homes if any(map(_PREVIEW.fullmatch, words_of("".join(home))))}
    rest = [photo for photo in photos if files.parts(photo.path)[-1:] not in homes]
    if not homes or not all(is_structural("".join(files.parts(p.path)[-1:])) for p in rest):
        return photos
    previews = sorted({photo.path for photo in photos} - {photo.path for photo in rest})
    if not {path.stem for path in previews} <= {photo.path.stem for photo in rest}:
        return photos
    files.leave_out(previews, "images are previews", "If they are not, set data.layout=folders.")
    return rest


def without_unlabelled(files: Files, photos: list[Photo], options: Reading) -> list[Photo]:
    tops = {files.parts(photo.path)[:1] for photo in photos}
    waiting = {top for top in tops if top and _UNLABELLED.fullmatch(top[0])}
    if not waiting or waiting == tops or options.layout == "folders":
        return photos
    unlabelled = [photo.path for photo in photos if files.parts(photo.path)[:1] in waiting]
    files.leave_out(unlabelled, "photos lie in a folder of unlabelled ones")
    return [photo for photo in photos if files.parts(photo.path)[:1] not in waiting]


def by_paths(
    tree: Tree, photos: list[Photo], options: Reading
) -> tuple[str, int | None, list[Photo]]:
    """The layout, the level of its class folders if it has any, and the photos with labels."""
    files, layout = tree.files, options.layout
    has_sides = _has_sides(tree, options)
    if not has_sides:
        tree.chains = tree.with_sides
    loose = [photo.path for photo in photos if not tree.chain(photo)]
    if layout == "prefix" or (layout == "auto" and _has_prefixes(files, loose, len(photos))):
        layout, level, labels = "prefix", None, [name_prefix(photo.path) for photo in photos]
        if "" in labels:
            raise InputError(
                f"{photos[labels.index('')].path}: has no class before an underscore in its name. "
                "Rename or move it, or set data.layout=folders to take classes from folders."
            )
    elif len(loose) == len(photos) and not options.class_level:
        layout, level, labels = "folders", None, [files.root.absolute().name] * len(photos)
    else:
        level = _class_level(tree, options)
        labels = [tree.name(photo, level) for photo in photos]

    named = list(zip(photos, labels, strict=True))
    outside = [photo.path for photo, label in named if not label]
    files.leave_out(outside, "images lie outside the class folders")
    sides = {folders: side_of(folders) if has_sides else None for folders in tree.chains}
    kept = [
        replace(photo, label=label, side=photo.side or sides[files.parts(photo.path)])
        for photo, label in named
        if label
    ]
    trained = {photo.label for photo in kept if photo.side == "train"}
    trains_on_good = len(trained) == 1 and options.is_good(*trained) and len(set(labels)) > 1
    if layout == "mvtec" or (layout == "auto" and trains_on_good):
        return "mvtec", level, [replace(photo, side=None) for photo in kept]  # no defect trains
    return "folders" if layout == "auto" else layout, level, kept


def _has_sides(tree: Tree, options: Reading) -> bool:
    root, chains = tree.files.root, [chain for chain in tree.with_sides.values() if chain]
    tops = {chain[0] for chain in chains}
    sided = set(filter(folder_side, tops))
    is_chosen = options.layout != "auto" or options.class_level
    mention = {side_of(words_of(top)): top for top in sorted(tops)}
    is_fused = not sided and "train" in mention and mention.keys() & {"val", "test"}
    if not is_chosen and (is_fused or (sided and sided != tops)):
        raise InputError(
            f"{root}: '{min(sided or [mention['train']])}' names a side of the split, but may be a "
            "class. Use <side>/<class>, or set data.layout=folders to read every folder as a class."
        )
    inner = next((chain for chain in chains if side_of(chain[1:-1])), None)
    if inner and len(tops) > 1 and not sided and not is_chosen:
        raise _may_be_a_set(root, inner[0])
    return sided in (set(), tops) or bool(options.class_level)


def _has_prefixes(files: Files, loose: list[Path], total: int) -> bool:
    prefixes = {name_prefix(path) for path in loose}
    has_prefixes = 2 <= len(prefixes - {""}) < len(loose) - ("" in prefixes)
    if len(loose) == total:
        ends = {path.stem.rpartition("_")[2] for path in loose}
        if has_prefixes and (all(map(is_date, prefixes)) or any(map(is_good_name, ends))):
            raise InputError(
                f"{loose[0]}: what its name starts with seems to be no class. Sort the photos "
                "into class folders, list them in a CSV, or set data.layout=prefix."
            )
        return has_prefixes
    # A side without class folders, beside one that has them, is only unlabelled.
    odd = [path for path in loose if not side_of(files.parts(path))]
    if odd and (has_prefixes or 2 * len(odd) > total):
        raise InputError(
            f"{files.root}: has photos both loose, such as {odd[0].name}, and in class folders. "
            "Set data.layout=folders to use the folders, or data.layout=prefix to use the names."
        )
    return False


def _class_level(tree: Tree, options: Reading) -> int:
    """Dates, shifts and cameras may lie above the classes, or below them."""
    root, levels, is_good = tree.files.root, tree.levels(), options.is_good
    if options.class_level:
        if options.class_level > len(levels):
            raise InputError(f"data.class_level: {root} has {len(levels)} levels of folders.")
        return options.class_level - 1
    if options.layout == "folders":
        return 0
    is_calendar = all(_CALENDAR.match("/".join(chain)) for chain in tree.chains.values())
    for level, names in enumerate(levels):
        below: dict[str, set[str]] = defaultdict(set)
        for chain in tree.chains.values():
            if len(chain) > level + 1:
                below[chain[level]].add(chain[level + 1])
        inner = set().union(*below.values())
        in_calendar = is_calendar and level < 3 and all(n.isdigit() and n[1:] for n in names)
        are_dates = in_calendar or all(map(is_date, names))
        with_good = {c[level] for c in tree.chains.values() if any(map(is_good, c[level + 1 :]))}
        if any(map(is_good, names)):
            break
        is_wrapper = with_good and (2 * len(with_good) > len(names) or are_numbered(names))
        has_words = bool(inner) and (in_calendar or len(inner) == 1 or not are_numbered(inner))
        if is_wrapper or (are_dates and has_words) or len(inner) == len(names) == 1:
            continue
        if are_dates and len(names) > 1:
            raise InputError(
                f"{root}: its folders, such as '{min(names)}', are dates and not classes. Sort the "
                "photos into class folders, or set data.class_level or data.layout=folders."
            )
        if options.subfolders or options.group_pattern or len(inner) < 2:
            break
        if len(names) == 1:
            raise _may_be_a_set(root, min(names))
        repeats = len(below) == len(names) and sum(map(len, below.values())) >= 1.5 * len(inner)
        if repeats and not any(re.search(r"\d", name) for name in inner):
            raise InputError(
                f"{root}: its classes may be the folders such as '{min(names)}', or those within "
                f"them, such as '{min(inner)}'. Set data.class_level={level + 1} or "
                f"data.class_level={level + 2}. If the inner ones are no classes, "
                "data.subfolders=parts or data.subfolders=ignore also decides."
            )
        break
    if level and len(names) == 1 and not any(map(is_good, names)) and len(levels[0]) == 1:
        return 0
    if level:
        tree.files.notes.append(
            f"The classes are the folders such as '{min(names)}', and not those above them, such "
            f"as '{min(levels[0])}'. data.class_level chooses another level."
        )
    return level


def _may_be_a_set(root: Path, name: str) -> InputError:
    return InputError(
        f"{root}: '{name}' may be a class, or a data set with classes of its own. Give the path "
        f"of '{name}' itself, or set data.layout=folders or data.class_level."
    )
