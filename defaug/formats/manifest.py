"""Recognise the images that defaug wrote, so that synthetic ones never pass for real."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast, get_args

from defaug.documents import read_json
from defaug.errors import InputError
from defaug.formats.photo import Derivation, Origin, Photo
from defaug.formats.table import has_table_header, table_rows

MANIFEST = "manifest.csv"
PROVENANCE = "provenance.json"
SYNTHETIC_MARK = ".synthetic"


def with_provenance(photos: list[Photo]) -> list[Photo]:
    manifest_in = cache(_read_manifest)

    def recognise(photo: Photo) -> Photo:
        folder = photo.path.parent
        if complete := manifest_in(folder.parent).get((folder.name, photo.path.name)):
            return complete(photo)
        if SYNTHETIC_MARK in photo.path.name:
            return replace(photo, derivation=Derivation("generated", "unknown", None))
        return photo

    return [recognise(photo) for photo in photos]


def _read_manifest(folder: Path) -> dict[tuple[str, ...], Callable[[Photo], Photo]]:
    """For each file listed in a folder's manifest, a function that adds what is known of it."""
    path = folder / MANIFEST
    if not path.is_file() or not has_table_header(path):
        return {}
    extra = read_json(folder / PROVENANCE) if (folder / PROVENANCE).is_file() else {}
    lists = {name: frozenset(ids) for name, ids in extra.get("lists", {}).items()}

    @cache
    def parts_of(sources: frozenset[str] | None) -> frozenset[str]:
        return frozenset(filter(None, map(extra.get("parts", {}).get, sources or ())))

    def completer(line: int, row: dict[str, str]) -> Callable[[Photo], Photo]:
        if row["origin"] not in get_args(Origin):
            raise InputError(f"{path}, line {line}: unknown origin '{row['origin']}'.")
        cell = row.get("sources", "")
        sources = lists.get(cell) if cell.startswith("list:") else frozenset(cell.split(";"))
        origin = cast(Origin, row["origin"])
        derivation = Derivation(origin, row.get("stage", ""), sources, parts_of(sources))
        mask = Path(os.path.normpath(folder / extra.get("masks", "../masks") / row["image"]))
        group = extra.get("parts", {}).get(cell) if row["origin"] == "real" else None
        return lambda photo: replace(
            photo,
            label=row["label"] if photo.label == photo.path.parent.name else photo.label,
            mask=photo.mask or (mask if extra and mask.is_file() else None),
            group=photo.group or group,
            derivation=derivation,
        )

    rows = table_rows(path)
    return {tuple(r["image"].split("/")): completer(line, r) for line, r in rows if "origin" in r}
