"""Ask a plugin for images, and ask again for any that is blank or has lost its defect."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor

from defaug.defects import Defects
from defaug.errors import TrainingError
from defaug.hashing import derive_seed
from defaug.interfaces.augmenter import Transform
from defaug.interfaces.models import GeneratorModel
from defaug.runtime.context import Context
from defaug.samples.batch import Batch
from defaug.samples.spec import ImageSpec, batch_size_for

T = TypeVar("T")
REDRAWS = 8
LEAST_DEFECT_KEPT = 0.25


def sampled(
    model: GeneratorModel, counts: dict[int, int], spec: ImageSpec, context: Context
) -> Iterator[Batch]:
    """`counts[label]` images of each class. Asking for more leaves the first ones as they were."""
    size = 1 if spec.native else min(16, batch_size_for(spec.size))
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
        yield replace(batch, labels=labels)[: counts[label] - start]


def _is_blank(batch: Batch) -> Tensor:
    pixels = batch.pixels.flatten(2)
    spread = pixels.amax(2).clamp(0, 1) - pixels.amin(2).clamp(0, 1)
    return ~(spread.amax(1) > 1 / 1024)  # NaN is blank too


def keeping_defects(transform: Transform) -> Transform:
    """Draw a sample again if it lost its defect. One that keeps losing it stays untransformed."""

    def careful(batch: Batch) -> Batch:
        if batch.masks is None:
            return transform(batch)
        least = LEAST_DEFECT_KEPT * _defect_pixels(batch)
        result, lost = _redrawn(
            lambda: _with_defects(transform(batch), batch), lambda new: _defect_pixels(new) < least
        )
        return _mixed(lost, batch, result) if lost.any() else result

    return careful


def _defect_pixels(batch: Batch) -> Tensor:
    """Those of each image's own class, where classes are known: they are why it has its label."""
    assert batch.masks is not None
    if batch.defects is None:
        return batch.masks.sum((1, 2, 3))
    pairs = zip(batch.defects, batch.labels.tolist(), strict=True)
    own = (defects and (defects.of_class(label) or defects) for defects, label in pairs)
    return batch.masks.new_tensor([sum(item.area for item in mine or ()) for mine in own])


def _with_defects(result: Batch, given: Batch) -> Batch:
    """A transform that moved only the masks must not leave the boxes where they were."""
    if result.masks is None or given.masks is None:
        raise TrainingError("an augmenter was given masks, and must return them.")
    if given.defects is None or (
        result.defects is not None and result.defects is not given.defects
    ):
        return result
    defects = list(given.defects)
    for row, old in enumerate(given.defects):
        if old and not torch.equal(result.masks[row], given.masks[row]):
            if len(set(old.labels)) > 1:
                raise TrainingError(
                    "an augmenter moved the masks but not the defects, which here have several "
                    "classes. Have it return `batch.moved(...)`."
                )
            defects[row] = Defects.from_mask(old[0].label, (result.masks[row, 0] > 0.5).cpu())
    return replace(result, defects=defects)


def _redrawn(draw: Callable[[], Batch], is_bad: Callable[[Batch], Tensor]) -> tuple[Batch, Tensor]:
    """A batch in which bad rows were drawn again, and which of them are still bad."""
    bad = is_bad(batch := draw())
    for _ in range(REDRAWS):
        if not bad.any():
            break
        bad = is_bad(batch := _mixed(bad, draw(), batch))
    return batch, bad


def _mixed(rows: Tensor, new: Batch, old: Batch) -> Batch:
    if rows.all():
        return new

    def tensors(first: Tensor | None, second: Tensor | None) -> Tensor | None:
        if first is None or second is None:
            return second
        return torch.where(rows.view(-1, *[1] * (first.dim() - 1)), first, second)

    def lists(first: Sequence[T] | None, second: Sequence[T] | None) -> Sequence[T] | None:
        if first is None or second is None:
            return second
        return [a if row else b for row, a, b in zip(rows.tolist(), first, second, strict=True)]

    return Batch(
        torch.where(rows[:, None, None, None], new.pixels, old.pixels),
        old.labels,
        tensors(new.masks, old.masks),
        tensors(new.masked, old.masked),
        lists(new.defects, old.defects),
        lists(new.made_from, old.made_from),
    )
