"""Photos that a model carries with it, so that it works once their files are gone."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from defaug import Canvas, Defects, Images

FILE = "photos.safetensors"
MOST_PIXELS, FEWEST = 64 << 20, 3
"""For each class."""
Sizing = Callable[[int, int], tuple[int, int]]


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
    levels: Tensor
    """(C, H, W) integers that fill their type's range."""
    defects: Defects | None
    ids: list[str]

    @property
    def pixels(self) -> Tensor:
        return self.levels.float() / torch.iinfo(self.levels.dtype).max

    @property
    def classes(self) -> list[int]:
        return sorted({item.label for item in self.defects or ()})

    @property
    def masks(self) -> Tensor:
        """(K, H, W) floats, one for each of `classes`, or one blank."""
        if not (defects := self.defects):
            return torch.zeros(1, *self.levels.shape[1:])
        each = [torch.from_numpy(defects.of_class(kind).union()) for kind in self.classes]
        return torch.stack(each).float()

    def moved_defects(self, masks: Tensor) -> Defects | None:
        """Its defects after its masks have become `masks`."""
        pairs = zip(self.classes, masks.cpu(), strict=False)
        found = [item for kind, mask in pairs for item in Defects.from_mask(kind, mask > 0.5)]
        return None if self.defects is None else Defects((masks.shape[1], masks.shape[2]), found)

    def canvas(self) -> Canvas:
        """A copy to edit."""
        pixels = cv2.merge(list(self.levels.numpy())).reshape(*self.levels.shape[1:], -1)
        white = torch.iinfo(self.levels.dtype).max
        return Canvas(pixels, white, len(self.levels), list(self.defects or ()), list(self.ids))


@dataclass
class Album:
    """Photos of any size by class, each perhaps with its defects."""

    tensors: dict[str, Tensor] = field(default_factory=dict)

    def count(self, label: int) -> int:
        return sum(key.startswith(f"pixels.{label}.") for key in self.tensors)

    @property
    def labels(self) -> list[int]:
        return sorted({int(key.split(".")[1]) for key in self.tensors})

    @property
    def has_masks(self) -> bool:
        return any(key.startswith("defects.") for key in self.tensors)

    @property
    def knows_classes(self) -> bool:
        """The first release filed a one-class model's photos under 0, without their ids."""
        return any(key.startswith("id.") for key in self.tensors)

    def add(self, label: int, images: Images, index: int, size_for: Sizing | None = None) -> None:
        """Keep a row, at the size at which its set is written unless `size_for` gives another."""
        key, row = f"{label}.{self.count(label)}", images.rows[index]
        size = size_for(*row.size) if size_for else images.size_of(row)
        dtype = torch.uint8 if images.spec.depth == 8 else torch.uint16
        pixels = images.source(index, lambda *_: size).pixels[0]
        self.tensors[f"pixels.{key}"] = (pixels * torch.iinfo(dtype).max).round().to(dtype)
        self.tensors[f"id.{key}"] = _as_tensor(row.id)
        if (defects := row.defects(size)) is not None:
            self.tensors[f"defects.{key}"] = _as_tensor(defects.without(images.good).encoded())

    def add_some(self, label: int, images: Images, most: int) -> None:
        """Up to `most` rows, spread over their parts, and fewer of very large photos."""
        room = MOST_PIXELS
        for count, index in enumerate(spread_over_parts(images, most)):
            room -= math.prod(images.size_of(images.rows[index]))
            if room < 0 and count >= FEWEST:
                break
            self.add(label, images, index)

    def photos(self, label: int) -> list[Kept]:
        return [self._photo(f"{label}.{number}") for number in range(self.count(label))]

    def draw(self, label: int) -> Kept:
        """A random photo of a class."""
        return self._photo(f"{label}.{int(torch.randint(self.count(label), ()))}")

    def _photo(self, key: str) -> Kept:
        defects, name = (self.tensors.get(f"{kind}.{key}") for kind in ("defects", "id"))
        return Kept(
            self.tensors[f"pixels.{key}"],
            None if defects is None else Defects.decoded(_as_text(defects)),
            [] if name is None else [_as_text(name)],
        )

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(save(self.tensors))

    def load(self, folder: Path) -> None:
        # Copied, so that the file is not held open.
        self.tensors = {key: value.clone() for key, value in load_file(folder / FILE).items()}
        # The first release kept one mask for each photo, of the photo's own class.
        for name in [name for name in self.tensors if name.startswith("mask.")]:
            key = name.removeprefix("mask.")
            defects = Defects.from_mask(int(key.partition(".")[0]), self.tensors.pop(name)[0])
            self.tensors[f"defects.{key}"] = _as_tensor(defects.encoded())


def _as_tensor(text: str) -> Tensor:
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def _as_text(tensor: Tensor) -> str:
    return bytes(tensor.numpy()).decode()
