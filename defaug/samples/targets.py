"""Samples in the form that torchvision's detection and segmentation models take."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from defaug.defects import Defects
from defaug.samples.pixels import to_unit
from defaug.samples.sample import Sample
from defaug.samples.spec import ImageSpec


class DetectionDataset(Dataset[tuple[Tensor, dict[str, Any]]]):
    """Yields (image, target), where a target has `boxes`, `labels`, `masks`, `area` and `iscrowd`.

    Labels index `classes`, which starts with the background. A defective image that has no box,
    such as a whole-image GAN's, is left out, since a detector would learn it as clean.
    """

    def __init__(
        self, rows: Sequence[Sample], spec: ImageSpec, classes: Sequence[str], good: int | None
    ) -> None:
        self.rows = [row for row in rows if row.defect_share or row.label == good]
        self._spec, self._good = spec, good
        flawed = [label for label in range(len(classes)) if label != good]
        self.classes = ("background", *(classes[label] for label in flawed))
        self._numbers = {label: number for number, label in enumerate(flawed, 1)}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, dict[str, Any]]:
        from torchvision import tv_tensors  # slow to import, and only needed here

        row = self.rows[index]
        size = row.size if self._spec.native else self._spec.size
        defects = (row.defects(size) or Defects(size)).without(self._good).relabelled(self._numbers)
        boxes = torch.from_numpy(defects.boxes).float()
        image = to_unit(row.pixels.at(size)[None], self._spec)[0].contiguous()
        return tv_tensors.Image(image), {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
            "labels": torch.from_numpy(defects.labels),
            "masks": tv_tensors.Mask(torch.from_numpy(defects.masks()).byte()),
            "area": (boxes[:, 2:] - boxes[:, :2]).prod(1),
            "iscrowd": torch.zeros(len(defects), dtype=torch.long),
            "image_id": index,
        }
