"""Give each photo one label, from its folders, its name or its defects."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from defaug.errors import InputError
from defaug.formats.files import Files, Listing
from defaug.formats.good_names import is_good_name
from defaug.formats.legend import by_themselves
from defaug.formats.options import Reading
from defaug.formats.photo import Photo
from defaug.formats.places import are_numbered, is_date, side_of
from defaug.formats.subfolders import FEWEST_PARTS, across_classes, within_classes
from defaug.formats.tree import Tree, by_paths, name_prefix, without_unlabelled

GOOD, DEFECT = "good", "defect"
MORE_THAN_BATCHES = 5
_BY_PATHS = ("folders", "prefix", "mvtec")


def areas(photo: Photo) -> dict[str, float]:
    """How much of a photo each class covers. A plain mask has the photo's class, if it has one."""
    found: dict[str, float] = defaultdict(float)
    for label, (left, top, right, bottom), *_ in photo.shapes or ():
        found[label] += (right - left) * (bottom - top)
    for mask in () if found else photo.masks:
        for value in mask.values:
            if value.label != "":
                found[value.label or photo.label] += value.share
    return found


def label_photos(
    files: Files, photos: list[Photo], annotated_as: str | None, options: Reading
) -> Listing:
    tree, layout = Tree(files, photos), annotated_as or "masks"
    if options.layout not in _BY_PATHS and not options.class_level:
        if annotated_as or any(any(areas(photo)) for photo in photos):
            return _by_defects(tree, photos, layout, options)
        if options.layout == "masks" or _only_masks_tell(tree, photos, options):
            return _by_defects(tree, by_themselves(files, photos), layout, options)

    tree = Tree(files, photos := without_unlabelled(files, photos, options))
    layout, level, photos = by_paths(tree, photos, options)
    blank = {photo.label for photo in photos if photo.masks}
    blank -= {photo.label for photo in photos if areas(photo)}
    labels = {photo.label for photo in photos}
    sounding = set(filter(options.is_good, labels))
    says = sounding if layout == "mvtec" else blank if sounding <= blank < labels else set()
    good = min(says) if len(says) == 1 else None
    return Listing(layout, files.root, _with_parts(tree, photos, level, options), good=good)


def _with_parts(
    tree: Tree, photos: list[Photo], level: int | None, options: Reading, masks_tell: bool = False
) -> list[Photo]:
    chains = [tree.chain(photo) for photo in photos]
    if level is not None:
        if any(below := [chain[level + 1 :] for chain in chains]):
            return within_classes(tree.files, photos, below, options)
        chains = [chain[:level] for chain in chains]
    if not options.subfolders:
        parts = {chain: tuple(name for name in chain if not is_date(name)) for chain in {*chains}}
        chains = [parts[chain] for chain in chains]
    fewest = FEWEST_PARTS if masks_tell else MORE_THAN_BATCHES
    return across_classes(photos, chains, options, fewest)


def _only_masks_tell(tree: Tree, photos: list[Photo], options: Reading) -> bool:
    """Whether the folders or prefixes, if there are any, name parts or batches and not classes."""
    masked = [photo for photo in photos if photo.masks]
    if not any(map(areas, masked)):
        return False
    level = tree.level_with(bool)
    groups: dict[str, list[Photo]] = defaultdict(list)
    for photo in photos:
        groups[name_prefix(photo.path) if level is None else tree.name(photo, level)].append(photo)
    is_good = options.is_good
    if tree.level_with(is_good) is not None or (len(groups) > 1 and any(map(is_good, groups))):
        return False

    def blanks(some: Iterable[Photo]) -> int:
        return sum(bool(photo.masks) and not areas(photo) for photo in some)

    if level is None and not 1 < len(groups) < len(photos):
        is_apart = masked[0].masks[0].path.parent != masked[0].path.parent
        has_no_name = not tree.levels() and is_apart
        lacks_masks = len(masked) < len(photos) and (has_no_name or options.unannotated)
        has_classes = not tree.levels() and any(
            any(areas(photo)) for photo in by_themselves(Files(tree.files.root), masked)
        )
        return bool(blanks(masked) or lacks_masks or has_classes)
    flawed = [group for group in groups.values() if any(map(areas, group))]
    if sum(blanks(group) == len(group) for group in groups.values()) > 1:
        return True
    if are_numbered(groups) or all(map(is_date, groups)):
        mixed = sum(not all(map(areas, group)) for group in flawed)
        return 2 * mixed > len(flawed) and (blanks(masked) > 0 or len(groups) >= FEWEST_PARTS)
    return 2 * sum(2 * blanks(group) >= len(group) for group in flawed) > len(flawed)


def _by_defects(tree: Tree, photos: list[Photo], layout: str, options: Reading) -> Listing:
    """A class in a photo's folder or file name comes first, and then its largest defect class."""
    files, is_good, shown = tree.files, options.is_good, list(map(areas, photos))
    named = {name.casefold(): name for each in shown for name in each if name}
    level = tree.level_with(lambda name: name.casefold() in named)
    good_level = tree.level_with(lambda name: is_good(name) or is_good_name(name))
    if level is None and good_level is not None and len(tree.levels()[good_level]) > len(named) + 1:
        level = good_level  # the folders tell more classes apart than the annotations do

    def stated(photo: Photo) -> str:
        if name := photo.label or tree.name(photo, level):
            return named.get(name.casefold(), name)
        for name in (tree.name(photo, good_level), prefix := name_prefix(photo.path)):
            if name and (is_good(name) or is_good_name(name)):
                return options.good or name
        return prefix if prefix in named.values() else ""

    labels = list(map(stated, photos))
    sounding = set(filter(is_good, {*labels, *named.values()}))
    good = options.good or (min(sounding) if len(sounding) == 1 else GOOD)
    kept, plain = [], []
    for photo, label, found in zip(photos, labels, shown, strict=True):
        if not label and not found:
            plain.append(photo)
            is_skipped = options.unannotated == "skip" and not photo.masks
            if is_skipped or not (photo.is_annotated or options.unannotated):
                continue
        label = label or (_largest(found, is_good) or DEFECT if found else good)
        shapes = photo.shapes or (() if label == good else None)
        side = photo.side or side_of(files.parts(photo.path))
        kept.append(replace(photo, label=label, shapes=shapes, side=side))

    has_good = any(is_good(photo.label) for photo in kept)
    # Without a good class, leaving photos out of a detector's set would drop that whole class.
    _account(tree, photos, plain, not has_good and layout not in ("labelme", "masks"), options)
    mixed = [photo.path for photo, found in zip(photos, shown, strict=True) if len(found) > 1]
    advice = "Each takes the class in its folder or file name, or else the largest by area."
    files.note(mixed, "photos show several classes", advice)
    says_good = has_good and any(p.is_annotated or options.unannotated == "good" for p in plain)
    level = good_level if level is None else level
    kept = _with_parts(tree, kept, level, options, layout == "masks") if kept else kept
    return Listing(layout, files.root, kept, good=good if says_good else None)


def _account(
    tree: Tree, photos: list[Photo], plain: list[Photo], must_say: bool, options: Reading
) -> None:
    """Say what became of the `plain` photos, which have no class or defect, or refuse to guess."""
    files, level = tree.files, tree.level_with(bool)
    files.note([p.path for p in plain if p.masks], "photos have a blank mask and count as good")
    maskless = [photo for photo in plain if not photo.masks]
    if options.unannotated == "skip":
        return files.leave_out([photo.path for photo in maskless], "photos have no annotation")
    empty = [photo.path for photo in maskless if photo.is_annotated and not options.unannotated]
    advice = "If nobody has looked at them, set data.unannotated=skip."
    files.note(empty, "photos have an empty annotation and count as good", advice)
    bare = [photo.path for photo in maskless if not photo.is_annotated]
    folders = {photo.path: tree.name(photo, level) for photo in photos}
    flawed = {folders[photo.path] for photo in photos if areas(photo)}
    names = set(folders.values())
    is_sorted = flawed < names and not are_numbered(names)
    among = next((path for path in bare if is_sorted and folders[path] in flawed), None)
    if among and (options.unannotated or must_say):
        raise InputError(
            f"{among}: has no annotation, but lies among the defects in '{folders[among]}'. Set "
            "data.layout=folders to take classes from folders, or data.unannotated=skip."
        )
    advice = "Set data.unannotated=good if they have no defects, or data.unannotated=skip."
    if bare and options.unannotated is None:
        if must_say or len(bare) == len(photos):
            raise InputError(f"{len(bare)} photos have no annotation, such as {bare[0]}. {advice}")
        files.leave_out(bare, "photos have no annotation", advice)


def _largest(found: dict[str, float], is_good: Callable[[str], bool]) -> str:
    """A box around the sound part of a photo never outweighs a defect."""
    return max(sorted(found), key=lambda name: (not is_good(name), found[name]))


def never_good_with_defects(
    files: Files, photos: list[Photo], good: str | None, options: Reading
) -> list[Photo]:
    """A photo filed as good takes the class of its defect, or is left out if that has none."""
    is_good = options.is_good if options.good or not good else good.__eq__
    counts = Counter(photo.label for photo in photos)
    others = [label for label in counts if not is_good(label)]
    kept, moved, dropped = [], [], []
    for photo in photos:
        found = areas(replace(photo, label="")) if is_good(photo.label) else {}
        if all(map(is_good, found)) or (photo.derivation and "" in found):
            kept.append(photo)
        elif label := _largest(found, is_good) or "".join(others[:1] * (len(others) == 1)):
            kept.append(replace(photo, label=label))
            moved.append(photo)
        else:
            dropped.append(photo)
    plain = [photo for photo in (*moved, *dropped) if not photo.shapes]
    if 2 * len(plain) > sum(count for label, count in counts.items() if is_good(label)):
        raise InputError(
            f"{plain[0].mask}: marks a defect, as do most masks of the good class "
            f"'{plain[0].label}'. If the masks outline whole parts, set data.masks=false."
        )
    what = "photos are filed as good but have a marked defect"
    files.note([photo.path for photo in moved], what, "Each takes the class of its defect.")
    files.leave_out([photo.path for photo in dropped], f"{what} of no known class")
    return kept
