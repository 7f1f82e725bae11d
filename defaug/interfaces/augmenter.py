"""Augmenters repeat or transform existing images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from defaug.interfaces.component import Component
from defaug.samples.spec import ImageSpec

if TYPE_CHECKING:
    from defaug.samples.batch import Batch
    from defaug.samples.images import Images

Transform = Callable[["Batch"], "Batch"]


class Augmenter(Component):
    """Chooses rows, transforms batches, or both. Use torch's global randomness: the core seeds it.

    Under `expand`, the chosen rows are appended, transformed if there is a transform. Under
    `online`, the transform is applied to each training batch; an augmenter without one adds its
    rows to those that batches are drawn from.
    """

    kind: ClassVar[str] = "augmenter"
    expand_only: ClassVar[tuple[str, ...]] = ()
    """Options that only `choose` reads, and that are refused under `online`."""

    def choose(self, images: Images) -> Sequence[int]:
        """The indices of the rows to add, with repetition. By default, each row once."""
        return range(len(images))

    def build(self, spec: ImageSpec) -> Transform | None:
        """A function that returns a new batch of the same shape, on the same device.

        One that moves pixels must move masks and boxes alike, as `Batch.moved` does.
        """
        return None
