"""One network's view of every image, extracted once for all metrics."""

from pathlib import Path

import torch
from torch import Tensor

from defaug import Evidence, Images, InputError
from defaug_plugins.metrics.feature_metrics import OWN_FEATURES
from defaug_plugins.metrics.networks import Network, Own, load_network
from defaug_plugins.metrics.precision import fp32
from defaug_plugins.metrics.values import Unmeasurable


class Features:
    def __init__(self, name: str, weights: Path | None, evidence: Evidence) -> None:
        self.name = name
        self.basis = f"{name} features" + (f" from {weights.name}" if weights else "")
        sets = (evidence.real, evidence.generated, evidence.held_out)
        distinct = {row.id: row for images in sets for row in images.rows}
        self._places = {identity: place for place, identity in enumerate(distinct)}
        images, context = evidence.real.with_rows(distinct.values()), evidence.context

        network = _network(name, weights, evidence).to(context.device).eval()
        size = network.batch_size or max(1, (1 << 19) // (images.spec.height * images.spec.width))
        total = len(range(0, len(images), size))
        with fp32(context.device):
            outputs = [
                [output.cpu() for output in network(batch.pixels.to(context.device))]
                for batch in context.track(images.batches(size), f"{name} features", total)
            ]
        self._vectors, self._logits = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        self._fault = _fault(self._vectors, self._logits)

    def vectors(self, images: Images) -> Tensor:
        return self._look_up(self._vectors, images)

    def logits(self, images: Images) -> Tensor:
        return self._look_up(self._logits, images)

    def _look_up(self, table: Tensor, images: Images) -> Tensor:
        if self._fault:
            raise Unmeasurable(f"the {self.name} features are {self._fault}")
        return table[[self._places[row.id] for row in images.rows]].double()


def _network(name: str, weights: Path | None, evidence: Evidence) -> Network:
    if name not in OWN_FEATURES:
        return load_network(name, weights)
    model = evidence.judge if name == "judge" else evidence.classifier
    if model is None:
        raise InputError(
            f"features: '{name}' needs a recipe with a classifier. Add one, or set `features` to "
            "'inception' or a timm model."
        )
    return Own(model())


def _fault(vectors: Tensor, logits: Tensor) -> str | None:
    if not (vectors.isfinite().all() and logits.isfinite().all()):
        return "not finite"
    # A dead network would otherwise give every generator a perfect FID of 0.
    return "the same for every image" if (vectors == vectors[0]).all() else None
