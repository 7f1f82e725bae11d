"""Search each image's class for the real photo with the highest SSIM."""

import math
from collections.abc import Iterator
from statistics import fmean

import torch
from torch import Tensor

from defaug import Context, Images
from defaug_plugins.metrics import ssim
from defaug_plugins.metrics.precision import fp32
from defaug_plugins.metrics.scoring import Comparison, Scorer
from defaug_plugins.metrics.values import Unmeasurable, Values

VALUES_PER_BLOCK = 1 << 22
IMAGES_PER_BLOCK = 256


class SimilarityScorer(Scorer):
    keys = ("ssim",)

    def __init__(self, shortlist: int | None, context: Context) -> None:
        among = f" among a shortlist of {shortlist}" if shortlist else ""
        self.basis = f"pixels, against the most similar real training photo of the class{among}"
        self._shortlist = shortlist
        self._context = context
        self._best: dict[tuple[str, str], float] = {}

    def figures(self, comparison: Comparison) -> Values:
        scores = []
        for label in comparison.images.labels.unique().tolist():
            # A class without photos has its own note, and need not cost the others their mean.
            if real := comparison.real.of_class(label):
                scores += self._highest(comparison.images.of_class(label), real)
        if not scores:
            raise Unmeasurable("no class has both images to score and real photos")
        return {"ssim": fmean(scores)}

    def _highest(self, images: Images, real: Images) -> list[float]:
        new = {row.id: row for row in images.rows if (row.id, real.key) not in self._best}
        if new:
            with fp32(self._context.device):
                best = self._search(images.with_rows(new.values()), real)
            self._best.update(zip(((i, real.key) for i in new), best, strict=True))
        return [self._best[row.id, real.key] for row in images.rows]

    def _search(self, images: Images, real: Images) -> list[float]:
        label = f"ssim of {real.classes[real.rows[0].label]}"
        total = math.ceil(len(images) / _block_size(images))
        best = []
        for pixels in self._context.track(self._blocks(images), label, total):
            best += self._compare(pixels, real, self._candidates(pixels, real))
        return best

    def _candidates(self, pixels: Tensor, real: Images) -> Tensor:
        """Which pairs to compare in full, as a mask of (images, real photos)."""
        if self._shortlist is None or len(real) <= self._shortlist:
            return torch.ones(len(pixels), len(real), dtype=torch.bool)
        own = ssim.sampled_moments(pixels)
        parts = [ssim.estimate(own, ssim.sampled_moments(block)) for block in self._blocks(real)]
        estimates = torch.cat(parts, 1).cpu()
        chosen = estimates.topk(self._shortlist).indices
        return torch.zeros_like(estimates, dtype=torch.bool).scatter_(1, chosen, True)

    def _compare(self, pixels: Tensor, real: Images, candidates: Tensor) -> list[float]:
        used = candidates.any(0).nonzero().flatten()
        masks = candidates[:, used].split(_block_size(real), 1)
        own = ssim.moments(pixels)
        best = torch.full((len(pixels),), -1.0, device=pixels.device)
        for block, mask in zip(self._blocks(real.take(used.tolist())), masks, strict=True):
            pairs = mask.nonzero().to(pixels.device)
            best.scatter_reduce_(
                0, pairs[:, 0], ssim.exact(own, ssim.moments(block), pairs), "amax"
            )
        return best.clamp(max=1).tolist()

    def _blocks(self, images: Images) -> Iterator[Tensor]:
        for batch in images.batches(_block_size(images)):
            yield batch.pixels.to(self._context.device)


def _block_size(images: Images) -> int:
    return max(1, min(IMAGES_PER_BLOCK, VALUES_PER_BLOCK // math.prod(images.spec.shape)))
