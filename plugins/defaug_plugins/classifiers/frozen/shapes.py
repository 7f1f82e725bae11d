"""Sizes that keep a photo's shape, whatever its resolution."""

from dataclasses import dataclass
from typing import cast

import torch

from defaug_plugins.classifiers.frozen.options import Anchor, anchored


@dataclass(frozen=True)
class KeptShape:
    """Makes the `anchor` as long as in the `usual` grid of patches."""

    anchor: Anchor
    usual: tuple[int, int]
    patch: int

    def __call__(self, height: int, width: int) -> tuple[int, int]:
        wanted, given = anchored(self.anchor, *self.usual), anchored(self.anchor, height, width)

        def side(length: int, usual: int) -> int:
            # Whole numbers only, so that an exported graph rounds alike.
            cells = (2 * length * wanted + given) // (2 * given)
            limited = torch.sym_max(2 + usual // 4, torch.sym_min(cells, 2 * usual))
            return self.patch * cast(int, limited)

        return side(height, self.usual[0]), side(width, self.usual[1])
