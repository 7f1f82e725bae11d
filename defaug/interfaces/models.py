"""The torch objects that plugins build."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from defaug.interfaces.augmenter import Transform
from defaug.runtime.context import Context
from defaug.samples.batch import Batch
from defaug.samples.framing import Framing
from defaug.samples.images import Images
from defaug.samples.spec import Sizing

WEIGHTS = "weights.safetensors"


class Model(nn.Module, ABC):
    """A module that can be stored. Override both methods if its state is not a state dict."""

    def save(self, folder: Path) -> None:
        state = self.state_dict().items()
        plain = torch.contiguous_format
        tensors = {k: v.to("cpu", copy=True, memory_format=plain) for k, v in state}
        (folder / WEIGHTS).write_bytes(save(tensors))

    def load(self, folder: Path) -> None:
        self.load_state_dict(load_file(folder / WEIGHTS))


class GeneratorModel(Model):
    """The core seeds torch and moves the model to `context.device` before each call."""

    @abstractmethod
    def fit(self, images: Images, context: Context) -> None: ...

    @abstractmethod
    def sample(self, labels: Tensor, context: Context) -> Batch:
        """One new image for each label, with its defects or a mask if the model knows them."""


@dataclass(frozen=True)
class Findings:
    """What a model makes of some images. A run's scores, `predict` and ONNX all come from it."""

    scores: Tensor
    """Probabilities, as (N, classes)."""


class ClassifierModel(Model):
    """`body` maps pixels in [0, 1] to feature vectors, and `head` maps those to logits."""

    size_for: Sizing | None = None
    """Set by a model that takes any size, to score each photo at one that follows its own."""

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.head = head

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.head(self.body(pixels))
        return logits

    def findings(self, pixels: Tensor) -> Findings:
        return Findings(self(pixels).float().softmax(1))

    def _seen(self, images: Images) -> Iterator[Tensor]:
        """Every row as this model sees it, in evaluation mode."""
        device = next(self.eval().parameters()).device
        framing = Framing(images.spec.size, self.size_for)
        batches = images.batches(seen_at=lambda row: framing.seen_size(*row.size), annotated=False)
        return (batch.pixels.to(device) for batch in batches)

    @torch.no_grad()
    def scores(self, images: Images) -> Tensor:
        """The probabilities of every row, on the CPU."""
        found = (self.findings(pixels).scores.cpu() for pixels in self._seen(images))
        return torch.cat([torch.empty(0, len(images.classes)), *found])

    @torch.no_grad()
    def features(self, images: Images) -> Tensor:
        """What `body` makes of one or more rows."""
        return torch.cat([self.body(pixels) for pixels in self._seen(images)])

    @torch.no_grad()
    def logits(self, images: Images) -> Tensor:
        """The logits of every row, on the CPU."""
        if not len(images):
            return torch.empty(0, len(images.classes))
        logits: Tensor = self.head(self.features(images))
        return logits.float().cpu()


@dataclass(frozen=True)
class Lesson:
    """What a classifier may learn from."""

    train: Images
    validation: Images
    """Real photos of other parts. It may be empty."""
    transform: Transform
    """The recipe's `online` augmenters, to be applied to each training batch."""
    is_transformed: bool = False
    """Whether `transform` does anything."""
