"""Store the images that a plugin makes, and give them their provenance."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from defaug.documents import read_json, write_json
from defaug.errors import TrainingError
from defaug.hashing import derive_seed
from defaug.interfaces.augmenter import Transform
from defaug.interfaces.models import GeneratorModel
from defaug.runtime.context import Context
from defaug.samples.batch import Batch
from defaug.samples.blocks import Block, BlockWriter, content_id
from defaug.samples.images import Row, batch_size_for
from defaug.samples.pixels import to_stored
from defaug.samples.spec import ImageSpec

REDRAWS = 8
LEAST_DEFECT_KEPT = 0.25


def store(batches: Iterable[Batch], spec: ImageSpec, folder: Path, stage: str) -> None:
    writer, entries = BlockWriter(folder), []
    for batch in batches:
        if batch.pixels.shape != (len(batch), *spec.shape) or not batch.pixels.isfinite().all():
            raise TrainingError(
                f"{stage}: must give finite images of shape {(len(batch), *spec.shape)}, but gave "
                f"{tuple(batch.pixels.shape)}, or values that are not finite."
            )
        masks = None if batch.masks is None else (batch.masks[:, 0] > 0.5).byte().cpu().numpy()
        masked = [masks is not None] * len(batch) if batch.masked is None else batch.masked.tolist()
        rows = zip(to_stored(batch.pixels, spec), batch.labels.tolist(), masked, strict=True)
        for index, (pixels, label, has_mask) in enumerate(rows):
            mask = masks[index] if has_mask and masks is not None else None
            mask_id = None if mask is None else content_id(mask)
            entries.append([content_id(pixels), label, *writer.add(pixels, mask), mask_id])
    write_json(folder / "rows.json", entries)


def stored_rows(folder: Path, stage: str, sources: frozenset[str] = frozenset()) -> list[Row]:
    """What `store` wrote, as generated rows."""
    block = cache(lambda name: Block(folder, name))
    return [
        Row(identity, label, "generated", stage, sources, block(name), index, mask_id)
        for identity, label, name, index, mask_id in read_json(folder / "rows.json")
    ]


def sampled(
    model: GeneratorModel, counts: dict[int, int], spec: ImageSpec, context: Context
) -> Iterator[Batch]:
    """`counts[label]` images of each class. Asking for more leaves the first ones as they were."""
    size = min(16, batch_size_for(spec))
    starts = [(label, start) for label, count in counts.items() for start in range(0, count, size)]
    for label, start in context.track(starts, f"Sampling {context.label}", len(starts)):
        labels = torch.full((size,), label, device=context.device)
        with context.runtime.seeded(derive_seed(context.seed, label, start)), torch.no_grad():
            batch, blank = _redrawn(lambda: model.sample(labels, context), _is_blank)  # noqa: B023
        if blank[: counts[label] - start].any():
            raise TrainingError(
                f"{context.label}: makes blank images. Train it for longer, or lower its learning "
                "rate."
            )
        yield Batch(batch.pixels, labels, batch.masks, batch.masked)[: counts[label] - start]


def _is_blank(batch: Batch) -> Tensor:
    pixels = batch.pixels.clamp(0, 1).flatten(2)
    return ~((pixels.amax(2) - pixels.amin(2)).amax(1) > 1 / 1024)  # NaN is blank too


def keeping_defects(transform: Transform) -> Transform:
    """Draw a sample again if it lost its defect. One that keeps losing it stays untransformed."""

    def careful(batch: Batch) -> Batch:
        if batch.masks is None:
            return transform(batch)
        least = LEAST_DEFECT_KEPT * batch.masks.sum((1, 2, 3))

        def is_lost(result: Batch) -> Tensor:
            if result.masks is None:
                raise TrainingError("an augmenter was given masks, and must return them.")
            return result.masks.sum((1, 2, 3)) < least

        result, lost = _redrawn(lambda: transform(batch), is_lost)
        return _mixed(lost, batch, result) if lost.any() else result

    return careful


def _redrawn(draw: Callable[[], Batch], is_bad: Callable[[Batch], Tensor]) -> tuple[Batch, Tensor]:
    """A batch in which bad rows were drawn again, and which of them are still bad."""
    bad = is_bad(batch := draw())
    for _ in range(REDRAWS):
        if not bad.any():
            break
        bad = is_bad(batch := _mixed(bad, draw(), batch))
    return batch, bad


def _mixed(rows: Tensor, new: Batch, old: Batch) -> Batch:
    chosen = rows[:, None, None, None]
    masks = old.masks
    if masks is not None and new.masks is not None:
        masks = torch.where(chosen, new.masks, masks)
    return Batch(torch.where(chosen, new.pixels, old.pixels), old.labels, masks, old.masked)
