"""The `oversample` plugin."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from defaug import Augmenter

if TYPE_CHECKING:
    from defaug import Images


class Oversample(Augmenter):
    """Repeats images evenly, up to a count or until the classes are balanced.

    It copies no pixels and removes no rows.
    """

    name: ClassVar[str] = "oversample"

    to: int | None = Field(
        None, ge=1, le=1_000_000, description="Rows to reach. By default, the largest class's."
    )
    add: int | None = Field(
        None, ge=1, le=1_000_000, description="Rows to add, instead of a count to reach."
    )
    per: Literal["class", "image"] = Field(
        "class", description="Bring each class to `to` rows, or each distinct image."
    )

    @model_validator(mode="after")
    def _images_need_a_count(self) -> Self:
        if self.to and self.add:
            raise ValueError("give `to` or `add`, not both.")
        if self.per == "image" and not (self.to or self.add):
            raise ValueError("`per: image` needs `to`, the number of rows for each image.")
        return self

    def choose(self, images: Images) -> list[int]:
        sets: dict[Hashable, list[int]] = defaultdict(list)
        for index, row in enumerate(images.rows):
            sets[row.label if self.per == "class" else (row.label, row.id)].append(index)
        target = self.to or max(map(len, sets.values()), default=0)
        chosen: list[int] = []
        for rows in sets.values():
            missing = self.add or target - len(rows)
            # Spread over the whole set, because neighbouring files often show the same part.
            chosen += (rows[i * len(rows) // missing] for i in range(missing))
        return chosen
