"""A generator that adds defects to a photo, and so can be handed one."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from defaug.interfaces.models import GeneratorModel
from defaug.runtime.context import Context
from defaug.samples.batch import Batch
from defaug.samples.canvas import Canvas


class EditorModel(GeneratorModel):
    """It works on the CPU, whatever the device: each image is a few small, irregular steps."""

    @abstractmethod
    def edit(self, canvas: Canvas, label: int, rng: np.random.Generator) -> bool:
        """Add a defect of this class or, for the good class, a harmless trace of the same work.

        False leaves the canvas as it was, since the defect has no fitting place there.
        """

    @abstractmethod
    def make(self, label: int, rng: np.random.Generator) -> Canvas:
        """One of the model's own photos, edited."""

    def sample(self, labels: Tensor, context: Context) -> Batch:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        made = [self.make(label, rng) for label in labels.tolist()]
        pixels = torch.from_numpy(np.stack([canvas.read() for canvas in made])).permute(0, 3, 1, 2)
        defects, sources = [c.all_defects for c in made], [c.made_from for c in made]
        return Batch(pixels, labels, defects=defects, made_from=sources).to(context.device)
