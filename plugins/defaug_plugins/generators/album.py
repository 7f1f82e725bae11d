"""Photos that a model carries with it, so that it works once their files are gone."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from defaug import Batch, Defects, Images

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


@dataclass(frozen=True)
class Kept:
    pixels: Tensor
    """(C, H, W) floats."""
    masks: Tensor | None
    """(K, H, W) floats, one for each class of defect that it shows, or one blank."""
    classes: list[int] | None
    """Those of the masks. `None` in a format 1 model, whose one mask is of the photo's class."""
    ids: list[str]

    def defects(self, masks: Tensor, label: int) -> Defects | None:
        """Its defects after its masks have become `masks`."""
        if self.masks is None:
            return None
        pairs = zip(self.classes or [label], masks.cpu(), strict=True)
        found = [item for kind, mask in pairs for item in Defects.from_mask(kind, mask > 0.5)]
        return Defects((masks.shape[1], masks.shape[2]), found)


@dataclass
class Album:
    """Photos of any size by class, at 16 bits, each perhaps with masks."""

    tensors: dict[str, Tensor] = field(default_factory=dict)

    def count(self, label: int) -> int:
        return sum(key.startswith(f"pixels.{label}.") for key in self.tensors)

    @property
    def has_masks(self) -> bool:
        return any(key.startswith("mask.") for key in self.tensors)

    def add(self, label: int, pixels: Tensor, defects: Defects | None, identity: str) -> None:
        key = f"{label}.{self.count(label)}"
        levels = (pixels.clamp(0, 1) * WHITE).round()
        self.tensors[f"pixels.{key}"] = levels.to(torch.uint16).contiguous()
        self.tensors[f"id.{key}"] = torch.tensor(list(identity.encode()), dtype=torch.uint8)
        if defects is not None:
            classes = sorted(set(defects.labels.tolist())) or [label]
            masks = [torch.from_numpy(defects.of_class(kind).union()) for kind in classes]
            self.tensors[f"mask.{key}"] = torch.stack(masks)
            self.tensors[f"classes.{key}"] = torch.tensor(classes)

    def draw(self, label: int) -> Kept:
        """A random photo of a class."""
        key = f"{label}.{int(torch.randint(self.count(label), ()))}"
        masks, classes, name = (self.tensors.get(f"{n}.{key}") for n in ("mask", "classes", "id"))
        return Kept(
            self.tensors[f"pixels.{key}"].float() / WHITE,
            None if masks is None else masks.float(),
            None if classes is None else classes.tolist(),
            [] if name is None else [bytes(name.tolist()).decode()],
        )

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(save(self.tensors))

    def load(self, folder: Path) -> None:
        # Copied, so that the file is not held open.
        self.tensors = {key: value.clone() for key, value in load_file(folder / FILE).items()}


def flaws_of(photo: Batch, good: int | None) -> Defects | None:
    """The defects of a batch of one, without any boxes around good areas."""
    defects = photo.defects[0] if photo.defects else None
    return defects and defects.without(good)
