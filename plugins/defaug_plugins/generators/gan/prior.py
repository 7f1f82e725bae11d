"""The noise that the generator starts from, and its anchors.

On few photos a GAN settles on one or two images a class. So each photo gets a fixed noise vector,
its anchor, from which the generator must also redraw that photo. No photo can then be dropped.
Samples start part of the way towards an anchor, which keeps a small defect from averaging out.
"""

import torch
from torch import Tensor, nn

from defaug import Batch, Images
from defaug_plugins.generators.gan.options import GAN

MOST_ANCHORS = 256


class Prior(nn.Module):
    codes: Tensor
    counts: Tensor

    def __init__(self, options: GAN, classes: int) -> None:
        super().__init__()
        self.options = options
        slots = MOST_ANCHORS if options.anchor else 0
        self.register_buffer("codes", self._plain((classes, slots), torch.device("cpu")))
        self.register_buffer("counts", torch.ones(classes))

    def forward(self, conditions: Tensor) -> Tensor:
        noise = self._plain((len(conditions),), conditions.device)
        if not self.options.anchor:
            return noise
        closeness = self.options.closeness
        near = self.codes[conditions, self.slots(conditions)]
        mixed: Tensor = closeness * near + (1 - closeness**2) ** 0.5 * noise
        return mixed

    def slots(self, conditions: Tensor) -> Tensor:
        """A random anchor of each condition."""
        share = torch.rand(len(conditions), device=conditions.device)
        return (share * self.counts[conditions]).long()

    def _plain(self, shape: tuple[int, ...], device: torch.device) -> Tensor:
        if self.options.noise == "uniform":
            return 2 * torch.rand(*shape, self.options.latent, device=device) - 1
        return torch.randn(*shape, self.options.latent, device=device)


class Anchors:
    """Ties a prior's anchors to the photos of one fit."""

    def __init__(self, prior: Prior, images: Images, conditions: Tensor) -> None:
        self._prior = prior
        self._rows = torch.zeros(prior.codes.shape[:2], dtype=torch.long)
        chosen: list[int] = []
        for condition in conditions.unique().tolist():
            mine = (conditions == condition).nonzero()[:, 0].tolist()
            rows = list({images.rows[row].id: row for row in mine}.values())[:MOST_ANCHORS]
            self._rows[condition, : len(rows)] = torch.arange(len(chosen), len(chosen) + len(rows))
            prior.counts[condition] = len(rows)
            chosen += rows
        self._feed = images.take(chosen).feed(prior.codes.device)

    def draw(self, conditions: Tensor) -> tuple[Tensor, Batch]:
        """An anchor for each condition, and its photo."""
        slots = self._prior.slots(conditions)
        photos = self._feed.take(self._rows[conditions.cpu(), slots.cpu()])
        return self._prior.codes[conditions, slots], photos
