"""Recognise how a user's files are laid out, and list the photos. No photo is decoded here."""

import os
import re
from dataclasses import replace
from pathlib import Path

from defaug.errors import InputError, suggest
from defaug.formats import kinds
from defaug.formats.annotation import from_sidecars
from defaug.formats.coco import read_coco
from defaug.formats.cvat import read_cvat
from defaug.formats.decode import UNREADABLE_SUFFIXES
from defaug.formats.files import Files, Listing, walk
from defaug.formats.labelme import read_labelme
from defaug.formats.labels import areas, label_photos, never_good_with_defects
from defaug.formats.legend import by_legend
from defaug.formats.manifest import Manifests
from defaug.formats.masks import chosen, looked_into, refuse_inverted, sort_images
from defaug.formats.names import MANIFEST, SYNTHETIC_MARK
from defaug.formats.options import Reading
from defaug.formats.photo import Photo
from defaug.formats.places import Namesakes
from defaug.formats.sides import listed_sides
from defaug.formats.table import read_table
from defaug.formats.tree import Tree, without_previews
from defaug.formats.voc import read_voc
from defaug.formats.yolo import YAML, read_yolo, with_outside

_FOR_ONE_PHOTO = {"voc": read_voc, "labelme": read_labelme}


def list_photos(path: Path, options: Reading) -> Listing:
    path = Path(os.path.abspath(path))  # noqa: PTH100 - links stay as the user named them
    if not path.exists():
        siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, siblings)
        raise InputError(f"{path}: no such file or folder. {hint if '?' in hint else ''}".strip())
    manifests = Manifests()
    found = (_read_folder if path.is_dir() else _read_file)(path, options, manifests)
    for photo in found.photos:
        if re.search("[\ud800-\udfff]", name := f"{photo.path} {photo.label}"):
            raise InputError(f"{name!a}: its name is not valid Unicode. Rename it.")
    photos = [manifests.recognised(photo) for photo in found.photos]
    if options.subfolders == "parts" and not any(photo.group for photo in photos):
        raise InputError(f"data.subfolders: {path} has no sub-folders that could be parts.")
    if not options.masks:
        photos = [replace(photo, mask=None, masks=(), shapes=None) for photo in photos]
    refuse_inverted(photos := looked_into(photos))
    files = Files(found.root, ignored=found.ignored, notes=found.notes)
    good = manifests.good_class(photos) or found.good
    if not (photos := never_good_with_defects(files, photos, good, options)):
        raise InputError(" ".join([f"{path}: holds no photos.", *found.notes]))
    classes = frozenset(name for photo in photos for name in areas(photo))
    good = good if good in classes or any(photo.label == good for photo in photos) else None
    return replace(found, photos=photos, good=good, defect_classes=classes)


def photos_to_judge(folder: Path) -> tuple[list[Path], list[Path]]:
    """The photos in a folder, readable or not, and the files that are passed over."""
    files, manifests = walk(folder), Manifests()
    if manifests.around(files.root):  # the user asks about a written set itself
        photos = files.images
    else:
        own = {path for w in filter(None, map(manifests.of, files.images)) for path in w.files}
        own.update(p for p in files.images if manifests.of(p) or SYNTHETIC_MARK in p.name)
        photos = list(sort_images(files, [p for p in files.images if p not in own]).photos)
    return photos, [*files.ignored, *sorted({*files.images} - {*photos}), *files.others]


def _read_file(path: Path, options: Reading, manifests: Manifests) -> Listing:
    suffix, kind = path.suffix.lower(), kinds.kind_of_file(path)
    if path.name == MANIFEST and manifests.around(path.parent):
        return _read_folder(path.parent, options, manifests)
    if suffix in (".csv", ".tsv", ".txt"):
        _refuse_option(options.class_level, "class_level", f"the table {path}")
        return read_table(path, options)
    if kind and kinds.is_foreign(kind):
        raise kinds.unreadable(path, kind)
    kind = "yolo" if suffix in YAML else kind or ("coco" if suffix == ".json" else None)
    if kind not in ("yolo", "coco", "cvat"):
        raise InputError(
            f"{path}: give a folder, a CSV, YOLO's data.yaml, a COCO JSON file or CVAT's XML file."
        )
    if options.layout not in ("auto", kind):
        raise InputError(f"data.layout: {path} is a {kind} file, and not {options.layout}.")
    is_apart = kind != "yolo" and re.fullmatch("ann.*|labels?", path.parent.name, re.IGNORECASE)
    files = walk(path.parent.parent if is_apart else path.parent)
    return _read_files(files, options.replace(layout=kind), manifests, path)


def _read_folder(folder: Path, options: Reading, manifests: Manifests) -> Listing:
    written = manifests.around(folder)
    if not written or written.form != "yolo" or written.folder == folder:
        return _read_files(walk(folder), options, manifests)
    # The labels of one side lie outside its folder.
    found = _read_files(walk(written.folder), options, manifests)
    return replace(found, photos=[p for p in found.photos if p.path.is_relative_to(folder)])


def _read_files(
    files: Files, options: Reading, manifests: Manifests, given: Path | None = None
) -> Listing:
    """`given` is the one annotation file to read, where the user named it."""
    for yaml in [given] if given else [p for p in files.others if p.parent == files.root]:
        if yaml.suffix.lower() in YAML and (given or kinds.kind_of_file(yaml)):
            files = with_outside(files, yaml)
    own, photos, doubts = _photos(files, options, manifests)
    if not options.good and (known_good := manifests.good_class(photos)):
        options = options.replace(good=known_good)
    others = kinds.sort_others(files, [photo.path for photo in photos])
    form = _annotation_format(files, photos, others, options)
    if given and form == "yolo":
        others[kinds.NAMES] = [given]
    elif given:
        others[options.layout] = [given]
    if not form and options.layout == "auto" and (table := _table(files, photos, others)):
        found = _read_file(table, options, manifests)
        listed = {path for photo in found.photos for path in (photo.path, photo.mask)}
        rest = Files(files.root, ignored=files.ignored, notes=found.notes)
        unlisted = [photo.path for photo in photos if photo.path not in listed]
        rest.leave_out(unlisted, f"photos have no label in {table.name}")
        return replace(found, ignored=rest.ignored)
    _refuse_option(options.group_column, "group_column", f"the folder {files.root}, only to a CSV")
    if doubts and options.masks:
        raise InputError(doubts[0])

    lists = [*others[kinds.SIDES], *others[kinds.LABELLED_SIDES]]
    index = Namesakes(files, [photo.path for photo in photos if form or lists])
    if form:
        photos = _annotated(photos, index, form, others, is_partial=bool(given) and form != "yolo")
        if options.layout in ("auto", form) and {*others[form]} <= {*files.ignored}:
            raise InputError(
                f"{others[form][0]}: no photo has its name, nor that of any other {form} file. "
                "Name them after their photos, or set data.layout=folders."
            )
    yamls = [path for path in others[kinds.NAMES] if form == "yolo" and path.suffix.lower() in YAML]
    sides = listed_sides([photo.path for photo in photos], index, lists, yamls)
    photos = [replace(p, side=sides[p.path]) if p.path in sides else p for p in photos]
    photos = by_legend(files, photos, others[kinds.NAMES])
    refuse_inverted(photos)
    if not photos:
        _refuse_option(options.class_level, "class_level", "a set that defaug wrote")
    found = Listing("folders", files.root, [])
    photos = (found := label_photos(files, photos, form, options) if photos else found).photos
    if not (form or own or found.layout == "masks"):
        _refuse_unread_labels(files, photos, others, options)
    _account_for_others(files, others)
    stated = {photo.side for photo in photos}
    if len(stated) == 1 or stated == {"train", None}:
        photos = [replace(p, side=None) if p.side else p for p in photos]  # one side is no split
    photos = [
        replace(p, side=written.photos[p.path].side) if (written := manifests.of(p.path)) else p
        for p in photos
    ]
    every = sorted([*own, *photos], key=lambda photo: photo.path.parts) if own else photos
    return replace(found, photos=every, ignored=files.ignored, notes=files.notes)


def _photos(
    files: Files, options: Reading, manifests: Manifests
) -> tuple[list[Photo], list[Photo], list[str]]:
    """Those that a manifest describes in full, the others with their masks, and any doubts."""
    sets = {path: written for path in files.images if (written := manifests.of(path))}
    files.used.update(path for written in set(sets.values()) for path in written.files)
    own = [written.photos[path] for path, written in sets.items() if written.form == "folders"]
    boxed = [written.photos[path] for path, written in sets.items() if written.form != "folders"]
    images = [path for path in files.images if path not in sets and path not in files.used]
    if raw := [path for path in images if path.suffix.lower() in UNREADABLE_SUFFIXES]:
        developed = {path.with_suffix("") for path in {*images} - {*raw}}
        twins = [path for path in raw if path.with_suffix("") in developed]
        files.leave_out(twins, "files repeat a photo in a format that defaug cannot read")
        images = [path for path in images if path not in files.used]

    found, photos, spare = sort_images(files, images), [], []
    for path, every in found.photos.items():
        masks = chosen(every, files) if options.masks and every else ()
        photos.append(Photo(path, "", masks[0].path if masks else None, masks))
        spare += [mask.path for mask in every if mask not in masks]
    if options.masks:
        files.leave_out(found.stray, "masks have no photo")
        files.leave_out(spare, "masks repeat others")
    else:
        files.ignored.extend([*found.stray, *spare])
    if options.layout != "folders" and (files.others or any(found.photos.values())):
        photos = without_previews(files, photos)
    return own, [*boxed, *photos], found.doubts


def _annotation_format(
    files: Files, photos: list[Photo], others: kinds.Others, options: Reading
) -> str | None:
    found = [name for name in kinds.FORMATS if others.get(name)]
    if options.layout in kinds.FORMATS:
        return options.layout
    if options.layout != "auto":
        return found[0] if len(found) == 1 and options.masks and options.layout != "masks" else None
    if len(found) > 1:
        raise InputError(
            f"{files.root}: holds {' and '.join(found)} annotations. Choose with "
            f"{' or '.join(f'data.layout={name}' for name in found)}."
        )
    has_masks = any(photo.masks for photo in photos)
    for kind in filter(kinds.is_foreign, others if options.masks and not found else ()):
        if not (has_masks and kind in kinds.ARRAYS):  # tools write each mask in both ways
            raise kinds.unreadable(others[kind][0], kind, has_masks)
    return found[0] if found else None


def _table(files: Files, photos: list[Photo], others: kinds.Others) -> Path | None:
    tables = [path for path in others[kinds.TABLE] if path.parent == files.root]
    if tables and (len(tables) > 1 or Tree(files, photos).level_with(bool) is not None):
        raise InputError(
            f"{files.root}: can be read as class folders or through "
            f"{' or '.join(table.name for table in tables)}. Give the CSV's own path, or set "
            "data.layout=folders."
        )
    return tables[0] if tables else None


def _annotated(
    photos: list[Photo], index: Namesakes, form: str, others: kinds.Others, is_partial: bool
) -> list[Photo]:
    """With their annotations. One file of several speaks only for the folders that it names."""
    files, documents = index.files, others[form]
    if not documents:
        raise InputError(f"{files.root}: holds no {form} annotations for its photos.")
    if form == "yolo":
        lists = [path for path in others[kinds.NAMES] if path.suffix not in (".json", ".csv")]
        found = read_yolo(documents, index, lists)
    elif form in _FOR_ONE_PHOTO:
        found = from_sidecars(documents, index, _FOR_ONE_PHOTO[form])
    else:
        read = read_coco if form == "coco" else read_cvat
        found = [photo for document in documents for photo in read(document, index)]
    files.used.update(documents)
    merged = {photo.path: photo for photo in photos}
    for new in found:
        old = merged.get(new.path, new)
        shapes = new.shapes
        if old.shapes and old is not new:
            shapes = tuple(dict.fromkeys((*old.shapes, *(shapes or ()))))
        label, side = old.label or new.label, old.side or new.side
        side = "train" if new.side == "train" else side
        merged[new.path] = replace(
            old, label=label, side=side, shapes=shapes, annotated_size=new.annotated_size
        )
    if not is_partial:
        return list(merged.values())
    listed, homes = {photo.path for photo in found}, {photo.path.parent for photo in found}
    elsewhere = [p for p in merged if p.parent not in homes]
    files.leave_out(elsewhere, f"photos lie in folders that {documents[0].name} does not name")
    return [photo for path, photo in merged.items() if path in listed or path.parent in homes]


def _refuse_unread_labels(
    files: Files, photos: list[Photo], others: kinds.Others, options: Reading
) -> None:
    """Without class folders, a file that lists the photos is likelier to hold their labels."""
    lists = [*others[kinds.TABLE], *others[kinds.LIST], *others[kinds.LABELLED_SIDES]]
    is_unsorted = options.layout == "auto" and Tree(files, photos).level_with(bool) is None
    if lists and is_unsorted and not all(options.is_good(photo.label) for photo in photos):
        raise InputError(
            f"{lists[0]}: may hold the labels of these photos. Give the path of a CSV "
            "with the columns image and label, or pass over the file with data.layout=folders or "
            "data.layout=prefix."
        )


def _account_for_others(files: Files, others: kinds.Others) -> None:
    about = dict.fromkeys(others[kinds.ABOUT])
    files.ignored.extend(about)
    unread = [path for path in files.others if path not in files.used and path not in about]
    likely = {path for kind, paths in others.items() if kind for path in paths}
    files.leave_out([path for path in unread if path in likely], "files may hold labels")
    files.leave_out([path for path in unread if path not in likely], "files are of no known use")


def _refuse_option(value: object, name: str, what: str) -> None:
    if value:
        raise InputError(f"data.{name} does not apply to {what}. Remove it.")
