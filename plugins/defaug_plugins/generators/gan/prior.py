"""The noise that the generator starts from, and its anchors.

On few photos a GAN settles on one or two images a class. So each photo gets a fixed noise vector,
its anchor, from which the generator must also redraw that photo. No photo can then be dropped.
Samples start part of the way towards an anchor, which keeps a small defect from averaging out.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from defaug import Batch, Context, Images, ImageSpec
from defaug_plugins.generators.gan.model import Examples, GANModel
from defaug_plugins.generators.gan.options import GAN
from defaug_plugins.generators.gan.trainer import Example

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


class NoiseGAN(GANModel):
    """A GAN that draws whole images from a noise vector."""

    def __init__(self, options: GAN, spec: ImageSpec, classes: int) -> None:
        super().__init__(options, spec, classes, options.networks(spec, classes)[0])
        self.prior = Prior(options, classes)

    def examples(self, images: Images, conditions: Tensor, context: Context) -> Examples:
        return _WholePhotos(self, images, conditions, context.device)

    def draw(self, generator: nn.Module, conditions: Tensor) -> Batch:
        return Batch((generator(self.prior(conditions), conditions) + 1) / 2, conditions)


class _WholePhotos(Examples):
    def __init__(
        self, model: NoiseGAN, images: Images, conditions: Tensor, device: torch.device
    ) -> None:
        self._model, self._prior, self._feed = model, model.prior, images.feed(device)
        self._rows = torch.zeros(self._prior.codes.shape[:2], dtype=torch.long)
        """The photo of each anchor."""
        for condition in conditions.unique().tolist() if model.options.anchor else ():
            mine = (conditions == condition).nonzero()[:, 0].tolist()
            rows = list({images.rows[row].id: row for row in mine}.values())[:MOST_ANCHORS]
            self._rows[condition, : len(rows)] = torch.tensor(rows)
            self._prior.counts[condition] = len(rows)

    def for_critic(self, count: int) -> Example:
        real = self._feed.draw(count, balanced=True)
        conditions = self._model.conditions(real.labels)
        return Example(self._prior(conditions), conditions, 2 * real.pixels - 1)

    def for_generator(self, judged: Example) -> Example:
        noise, conditions = self._prior(judged.labels), judged.labels
        if not self._model.options.anchor:
            return replace(judged, noise=noise)
        half = conditions[: len(conditions) // 2]
        slots = self._prior.slots(half)
        noise[: len(half)] = self._prior.codes[half, slots]
        photos = self._feed.take(self._rows[half.cpu(), slots.cpu()])
        return Example(noise, conditions, 2 * photos.pixels - 1)
