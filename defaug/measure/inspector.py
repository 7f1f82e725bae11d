"""A run's classifier with its framing and its decision rule: what is put on the line."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import torch
from torch import Tensor, nn

from defaug.defects import Array
from defaug.errors import InputError
from defaug.interfaces.models import ClassifierModel
from defaug.measure.decision import decide
from defaug.runtime.progress import track
from defaug.samples.framing import Framing
from defaug.samples.images import Images
from defaug.samples.pixels import match_channels, stored_white, to_unit
from defaug.samples.spec import ImageSpec, batch_size_for

MOST_OFF_SCALE = 0.05
"""The share of a photo that may be brighter than the training photos' scale."""


class Inspector(nn.Module):
    def __init__(
        self,
        model: ClassifierModel,
        spec: ImageSpec,
        crop: int | None,
        good: int | None,
        threshold: float | None = None,
    ) -> None:
        super().__init__()
        self.model, self.spec, self.good, self.threshold = model, spec, good, threshold
        self.framing = Framing(spec.size, model.size_for, crop)
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """For ONNX: (N, H, W, C) stored pixels of any size, grey or RGB, to scores and a class."""
        count, white = image.shape[0], stored_white(self.spec)
        views = self.framing.all_views(image.float().permute(0, 3, 1, 2))
        views = torch.cat([views] * 3, dim=1).index_select(1, torch.arange(3))  # grey or RGB
        found = self.model.findings(
            match_channels((views / white).clamp(max=1), self.spec.channels)
        )
        scores = self._of_whole(found.scores.unflatten(0, (count, -1)))
        # A graph cannot raise, so a photo on another scale gets an index past the last class.
        is_off_scale = (views > white).float().reshape(count, -1).mean(1) > MOST_OFF_SCALE
        return scores, torch.where(is_off_scale, scores.shape[1], self.decide(scores))

    def decide(self, scores: Tensor) -> Tensor:
        return decide(scores, self.good, self.threshold)

    def views(self, pixels: Array, name: object) -> list[Array]:
        """One stored (C, H, W) photo's views. Refuses what the model would misjudge unseen."""
        spec = self.spec
        if pixels.dtype.kind == "f":
            pixels = (pixels * stored_white(spec)).round()
            pixels = pixels.astype(f"uint{spec.depth}")
        if 8 * pixels.itemsize > spec.depth:
            raise InputError(f"{name}: has 16 bits, but the model was trained on 8-bit photos.")
        if pixels.itemsize > 1 and (pixels > spec.white).mean() > MOST_OFF_SCALE:
            raise InputError(
                f"{name}: has values up to {pixels.max()}, but the model's white is {spec.white}."
            )
        return list(self.framing.views(pixels))

    @torch.inference_mode()
    def scores(self, photos: list[list[Array]]) -> Tensor:
        """(photos, classes), from each photo's views."""
        views = (to_unit(view[None], self.spec) for mine in photos for view in mine)
        device = next(self.parameters()).device
        found = [self.model.findings(batch.to(device)).scores for batch in _batched(views)]
        each = torch.cat(found).cpu().split([len(mine) for mine in photos])
        return torch.cat([self._of_whole(mine[None]) for mine in each])

    def scores_of(self, images: Images) -> Tensor:
        """The same, for samples."""
        if not self.framing.tile:
            return self.model.scores(images)
        rows = track(images.rows, "Classifying", len(images))
        found = (self.scores([list(self.framing.views(row.pixels.at()))]) for row in rows)
        return torch.cat([torch.empty(0, len(images.classes)), *found])

    def _of_whole(self, scores: Tensor) -> Tensor:
        """Of (N, views, classes), those of the view that looks least good, or else the surest."""
        alarm = scores.amax(2) if self.good is None else -scores[..., self.good]
        worst = alarm.argmax(1)[:, None, None].expand(-1, 1, scores.shape[2])
        return scores.gather(1, worst)[:, 0]


def _batched(views: Iterable[Tensor]) -> Iterator[Tensor]:
    for (height, width), alike in groupby(views, lambda view: view.shape[2:]):
        while some := list(islice(alike, min(16, batch_size_for((height, width))))):
            yield torch.cat(some)
