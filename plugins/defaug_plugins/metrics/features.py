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
        self._context = evidence.context
        self._network = _network(name, weights, evidence).eval()
        self._context.runtime.arrange(self._network)
        self._known: dict[str, tuple[Tensor, Tensor]] = {}
        # Held-out photos wait until they are asked for, since the reference takes only a few.
        self._extract(evidence.real.with_rows([*evidence.real.rows, *evidence.generated.rows]))
        self._fault = _fault(*map(torch.stack, zip(*self._known.values(), strict=True)))

    def vectors(self, images: Images) -> Tensor:
        return self._look_up(0, images)

    def logits(self, images: Images) -> Tensor:
        return self._look_up(1, images)

    def _look_up(self, output: int, images: Images) -> Tensor:
        if self._fault:
            raise Unmeasurable(f"the {self.name} features are {self._fault}")
        if not images.rows:
            raise Unmeasurable("there are no images")
        self._extract(images)
        return torch.stack([self._known[row.id][output] for row in images.rows]).double()

    def _extract(self, images: Images) -> None:
        if not (new := {row.id: row for row in images.rows if row.id not in self._known}):
            return
        context, spec = self._context, images.spec
        size = self._network.batch_size or max(1, (1 << 19) // (spec.height * spec.width))
        batches = images.with_rows(new.values()).batches(size)
        outputs: list[tuple[Tensor, Tensor]] = []
        with fp32(context.device):
            for batch in context.track(batches, f"{self.name} features", -(-len(new) // size)):
                vectors, logits = self._network(batch.pixels.to(context.device))
                outputs += zip(vectors.cpu(), logits.cpu(), strict=True)
        self._known.update(zip(new, outputs, strict=True))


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
