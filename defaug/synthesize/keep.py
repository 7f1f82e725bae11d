"""Store the images that a plugin makes, with their defects and their provenance."""

from collections.abc import Iterable
from pathlib import Path

from defaug.defects import Defects
from defaug.documents import read_json, write_json
from defaug.errors import TrainingError
from defaug.samples.batch import Batch
from defaug.samples.pixels import to_stored
from defaug.samples.sample import Sample
from defaug.samples.spec import ImageSpec
from defaug.samples.store import MadePixels, content_id


def store(
    batches: Iterable[Batch], spec: ImageSpec, folder: Path, stage: str, good: int | None = None
) -> None:
    entries = []
    with (folder / "pixels").open("wb") as file:
        for batch in batches:
            shape = (
                len(batch),
                spec.channels,
                *(batch.pixels.shape[2:] if spec.native else spec.size),
            )
            if batch.pixels.shape != shape or not batch.pixels.sum().isfinite():
                raise TrainingError(
                    f"{stage}: must give finite images of shape {shape}, but gave "
                    f"{tuple(batch.pixels.shape)}, or values that are not finite."
                )
            for row, pixels in enumerate(to_stored(batch.pixels, spec)):
                defects = defects_in(batch, row)
                if defects is not None and defects.size != pixels.shape[1:]:
                    raise TrainingError(f"{stage}: gave defects of another size than their image.")
                entries.append(
                    {
                        "id": content_id(pixels),
                        "label": int(batch.labels[row]),
                        "marks": None if defects is None else defects.encoded(),
                        "defect_share": defects.without(good).share if defects else 0,
                        "made_from": list(batch.made_from[row]) if batch.made_from else [],
                        "pixels": [pixels.shape, spec.depth, file.tell()],
                    }
                )
                file.write(pixels.data)
    write_json(folder / "rows.json", entries)


def defects_in(batch: Batch, row: int) -> Defects | None:
    """A plain mask stands for defects of the image's own class."""
    if batch.defects is not None:
        return batch.defects[row]
    if batch.masks is None or not (batch.masked is None or batch.masked[row]):
        return None
    return Defects.from_mask(int(batch.labels[row]), (batch.masks[row, 0] > 0.5).cpu())


def stored_rows(folder: Path, stage: str, sources: frozenset[str] = frozenset()) -> list[Sample]:
    """What `store` wrote, as generated samples."""
    rows = []
    for entry in read_json(folder / "rows.json"):
        shape, depth, offset = entry.pop("pixels")
        pixels = MadePixels(tuple(shape), depth, folder / "pixels", offset)
        entry["made_from"] = tuple(entry["made_from"])
        rows.append(
            Sample(**entry, pixels=pixels, origin="generated", stage=stage, sources=sources)
        )
    return rows
