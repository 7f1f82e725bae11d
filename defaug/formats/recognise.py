"""Recognise how a user's files are laid out, and list the photos. Nothing is decoded here."""

import re
from dataclasses import replace
from pathlib import Path

from defaug.errors import InputError, suggest
from defaug.formats import annotations, folders
from defaug.formats.files import Files, Listing, walk
from defaug.formats.manifest import with_provenance
from defaug.formats.options import Reading
from defaug.formats.table import has_table_header, read_table


def list_photos(path: Path, options: Reading) -> Listing:
    if not path.exists():
        siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, siblings)
        raise InputError(f"{path}: no such file or folder. {hint if '?' in hint else ''}".strip())
    listing = _read_folder(walk(path), options) if path.is_dir() else _read_file(path, options)
    if not listing.photos:
        raise InputError(f"{path}: holds no photos.")
    for photo in listing.photos:
        if re.search("[\ud800-\udfff]", name := str(photo.path)):
            raise InputError(f"{name!a}: its name is not valid Unicode. Rename it.")
    photos = with_provenance(listing.photos)
    if not options.masks:
        photos = [replace(photo, mask=None, shapes=None) for photo in photos]
    return replace(listing, photos=photos)


def _read_file(path: Path, options: Reading) -> Listing:
    if path.suffix.lower() == ".json":
        return annotations.read_coco(walk(_coco_root(path)), [path], options)
    if path.suffix.lower() in (".yaml", ".yml"):
        return annotations.read_yolo(walk(path.parent), options, path)
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{path}: give a folder, a CSV, YOLO's data.yaml or a COCO JSON file.")
    return read_table(path)


def _coco_root(path: Path) -> Path:
    return path.parent.parent if path.parent.name.lower() == "annotations" else path.parent


def _read_folder(files: Files, options: Reading) -> Listing:
    layout: str = options.layout
    if layout == "auto":
        found = annotations.formats_in(files)
        if len(found) > 1:
            raise InputError(
                f"{files.root}: holds {' and '.join(found)} annotations. Choose with "
                f"{' or '.join(f'data.layout={name}' for name in found)}."
            )
        layout = found[0] if found else "auto"
    if layout == "voc":
        return annotations.read_voc(files, options)
    if layout == "yolo":
        return annotations.read_yolo(files, options)
    if layout == "coco":
        return annotations.read_coco(files, annotations.coco_files(files), options)
    tables = [p for p in files.others if p.parent == files.root and has_table_header(p)]
    tables = [table for table in tables if table.name != "manifest.csv"]
    if layout == "auto" and tables:
        if len(tables) == 1 and not folders.class_folders(files):
            return read_table(tables[0])
        raise InputError(
            f"{files.root}: can be read as class folders or through "
            f"{' or '.join(table.name for table in tables)}. Give the CSV's own path, or set "
            "data.layout=folders."
        )
    return folders.read_folders(files, layout, options)
