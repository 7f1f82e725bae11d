"""Photos that a model carries with it, so that it works once their files are gone."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from defaug import Batch, Images

FILE = "photos.safetensors"
WHITE = 65535


def spread_over_parts(images: Images, most: int) -> list[int]:
    """Up to `most` distinct rows, in which no part comes twice before all have come once."""
    distinct = list({row.id: index for index, row in enumerate(images.rows)}.values())
    seen: Counter[str] = Counter()
    turns = {}
    for place in torch.randperm(len(distinct)).tolist():
        row = images.rows[distinct[place]]
        seen[row.group or row.id] += 1
        turns[distinct[place]] = seen[row.group or row.id]
    return sorted(turns, key=turns.__getitem__)[:most]


@dataclass
class Album:
    """Photos of any size by class, at 16 bits, each perhaps with a mask."""

    tensors: dict[str, Tensor] = field(default_factory=dict)

    def count(self, label: int) -> int:
        return sum(key.startswith(f"pixels.{label}.") for key in self.tensors)

    @property
    def has_masks(self) -> bool:
        return any(key.startswith("mask.") for key in self.tensors)

    def add(self, photo: Batch) -> None:
        """Keep a batch of one."""
        label = int(photo.labels[0])
        key = f"{label}.{self.count(label)}"
        levels = (photo.pixels[0].clamp(0, 1) * WHITE).round()
        self.tensors[f"pixels.{key}"] = levels.to(torch.uint16).contiguous()
        if photo.masks is not None and (photo.masked is None or photo.masked[0]):
            self.tensors[f"mask.{key}"] = (photo.masks[0] > 0.5).contiguous()

    def draw(self, label: int) -> tuple[Tensor, Tensor | None]:
        """A random photo of a class as (C, H, W) floats, and its (1, H, W) mask."""
        key = f"{label}.{int(torch.randint(self.count(label), ()))}"
        mask = self.tensors.get(f"mask.{key}")
        return self.tensors[f"pixels.{key}"].float() / WHITE, None if mask is None else mask.float()

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(save(self.tensors))

    def load(self, folder: Path) -> None:
        # Copied, so that the file is not held open.
        self.tensors = {key: value.clone() for key, value in load_file(folder / FILE).items()}
