"""A run's expanded set: in memory, or written with its real held-out sides for other tools."""

from dataclasses import replace
from pathlib import Path

from defaug.data.load import Photos, load, load_images
from defaug.errors import InputError, listing
from defaug.formats.manifest import read_provenance
from defaug.formats.photo import Side
from defaug.formats.table import read_table
from defaug.hashing import digest
from defaug.runs.folder import RunFolder
from defaug.runs.outgoing import Form, outgoing, write_set
from defaug.runs.output import produce
from defaug.runtime.progress import say
from defaug.samples.images import Images


def expanded_set(run: RunFolder) -> Images:
    return _in_runs_terms(run, load_images(run.folder / "dataset", find_parts=False))


def export_set(run: RunFolder, out: Path, form: Form, overwrite: bool) -> None:
    sides: dict[Side, Images] = {"train": expanded_set(run)}
    listed = read_table(run.folder / "split.csv").photos
    inputs = run.files
    if held := {photo.path: photo.side for photo in listed if photo.side != "train"}:
        photos = _sources(run, list(held))
        inputs += photos.files
        real = _in_runs_terms(run, photos.where(lambda r: bool(r.photo and r.photo.path in held)))
        for side in ("val", "test"):
            sides[side] = real.where(lambda r: bool(r.photo and held[r.photo.path] == side))  # noqa: B023
    files, parts = read_provenance(run.folder / "dataset")
    named = {photo.path: photo.group or min(photo.hints, default="") for photo in listed}
    tested = (row for side in list(sides.values())[1:] for row in side.rows)
    parts = {**parts, **{min(row.sources): named[row.photo.path] for row in tested if row.photo}}
    images = outgoing(sides, (files, parts))

    def write(folder: Path) -> None:
        for note in write_set(images, folder, form):
            say(note)

    key = digest(form, [side.key for side in sides.values()])
    produce(out, "an exported set", key, write, overwrite=overwrite, inputs=inputs)


def _sources(run: RunFolder, wanted: list[Path]) -> Photos:
    """The run holds no copy of its held-out photos."""
    if gone := [path for path in wanted if not path.exists()]:
        raise InputError(f"{run.folder}: these held-out photos are gone:{listing(gone, 10)}")
    # The parts are settled, so nothing about them may stand in the way.
    data = run.part_of_recipe().data.replace(group_pattern=".+", find_parts=False, subfolders=None)
    is_table = str(data.path).lower().endswith((".csv", ".tsv"))
    photos = load(data.replace(group_column=False) if is_table else data)
    if lost := set(wanted) - {row.photo.path for row in photos.rows if row.photo}:
        raise InputError(f"{photos.options.path}: no longer lists{listing(sorted(lost), 10)}")
    return photos


def _in_runs_terms(run: RunFolder, images: Images) -> Images:
    record = run.record
    labels = {
        old: record.classes.index(n) for old, n in enumerate(images.classes) if n in record.classes
    }
    try:
        rows = tuple(row.relabelled(labels) for row in images.rows)
    except KeyError as error:
        name = images.classes[error.args[0]]
        raise InputError(
            f"{run.folder}: has no class '{name}', which its photos now have."
        ) from None
    return replace(
        images.with_rows(rows), spec=record.spec, classes=tuple(record.classes), good=record.good
    )
