"""`Synthesizer`: a fitted generator or an augmenter as a plain transform."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import cv2
import numpy as np
import torch

from defaug.data.load import Photos
from defaug.data.options import Split
from defaug.defects import Array, Defect
from defaug.deploy.models import load_generators
from defaug.errors import InputError, suggest
from defaug.interfaces.augmenter import Augmenter
from defaug.interfaces.editor import EditorModel
from defaug.interfaces.generator import Generator
from defaug.interfaces.models import GeneratorModel
from defaug.plan.jobs import MODEL, restore
from defaug.plan.prepare import settle
from defaug.recipe.model import RecipeValue
from defaug.runs.folder import RunFolder
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.samples.batch import Batch
from defaug.samples.canvas import Canvas
from defaug.samples.spec import ImageSpec
from defaug.split.sides import divide
from defaug.synthesize.calling import as_arrays, as_tensors
from defaug.synthesize.draw import keeping_defects
from defaug.synthesize.expand import Expander
from defaug.synthesize.keep import defects_in

_CPU = Runtime(torch.device("cpu"))
TRIES = 2


class Synthesizer:
    """Adds defects to the photo that it is given, or transforms it with its boxes and masks.

    Call it as `(image=array, mask=, bboxes=, labels=)` or as `(image, target)`. Labels index
    `classes`, where 0 is the background. It draws on torch's randomness, which a `DataLoader`
    seeds for each worker, and it can be pickled.
    """

    def __init__(
        self,
        plugin: Generator | Augmenter,
        photos: Photos,
        *,
        p: float = 1.0,
        classes: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        """Fit on all of `photos`, or on their training side if they state one.

        `p` is the chance that a photo is changed, and `classes` are those to add, by default all.
        """
        if not isinstance(photos, Photos) or not isinstance(plugin, Generator | Augmenter):
            raise InputError(
                "Synthesizer: give a generator or an augmenter, and `load_images(...)`."
            )
        if isinstance(plugin, Generator):
            plugin = plugin.replace(keep_weights=True)
        recipe = RecipeValue(data=photos.options, expand=[plugin], seed=seed)
        plan = settle(recipe, divide(photos, Split(val=0, test=0), seed), Runtime.choose())
        train = plan.sides.train
        models = [
            (restore(share.job.build, share.job.result() / MODEL, _CPU), list(share.counts))
            for share in (
                Expander(plan).shares(plugin.name, plugin, train)
                if isinstance(plugin, Generator)
                else ()
            )
        ]
        self._start(train.spec, train.classes, train.good, models, [plugin], p, classes)

    @classmethod
    def from_run(cls, run: RunFolder, p: float, classes: Sequence[str]) -> Self:
        self, record = cls.__new__(cls), run.record
        models = (
            [(load(), entry.labels) for entry, load in load_generators(run, _CPU)]
            if record.generators
            else []
        )
        plugins = [] if models else run.whole_recipe(RecipeValue).expand
        self._start(record.spec, record.classes, record.good, models, plugins, p, classes)
        return self

    def _start(
        self,
        spec: ImageSpec,
        names: Sequence[str],
        good: int | None,
        models: Sequence[tuple[GeneratorModel, list[int]]],
        plugins: Sequence[object],
        p: float,
        chosen: Sequence[str],
    ) -> None:
        if not 0 <= p <= 1:
            raise InputError(f"Synthesizer: p is a chance from 0 to 1, not {p}.")
        flawed = [label for label in range(len(names)) if label != good]
        self.classes = ("background", *(names[label] for label in flawed))
        self._numbers = {label: number for number, label in enumerate(flawed, 1)}
        self._spec, self._p = spec, p
        self._augmenters = [a for a in plugins if isinstance(a, Augmenter) and a.build(spec)]
        makers = [(model, label) for model, labels in models for label in labels if label != good]
        made = {names[label] for _, label in makers}
        for name in set([chosen] if isinstance(chosen, str) else chosen) - made:
            raise InputError(f"Synthesizer: makes no class '{name}'. {suggest(name, made)}")
        self._makers = [(m, label) for m, label in makers if not chosen or names[label] in chosen]
        if not (self._makers or self._augmenters):
            raise InputError("Synthesizer: there is no generator of defects, and no transform.")

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if not inputs and "image" in named:
            return as_arrays(self._changed, self.classes, self._numbers, named)
        pair = inputs[0] if len(inputs) == 1 else inputs
        if named or not (
            isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Mapping)
        ):
            raise InputError(
                "Synthesizer: call it as (image=...), or as (image, target) with a dict."
            )
        return as_tensors(self._changed, self._numbers, *pair)

    def sample(self) -> dict[str, Any]:
        """A new image from the generator's own photos or noise, in the form of `(image=...)`."""
        if not self._makers:
            raise InputError("Synthesizer: an augmenter needs a photo to transform.")
        model, label = self._makers[int(torch.randint(len(self._makers), ()))]
        with torch.no_grad():
            batch = model.sample(torch.tensor([label]), Context(_CPU))
        white, defects = self._white(np.dtype(f"uint{self._spec.depth}")), defects_in(batch, 0)
        pixels = (batch.pixels[0].float().clamp(0, 1) * white).round().permute(1, 2, 0).numpy()
        flaws = [item for item in defects or () if item.label in self._numbers]
        canvas = Canvas(pixels.astype(f"uint{self._spec.depth}"), white, pixels.shape[2], flaws)
        made = as_arrays(lambda *_: canvas, self.classes, self._numbers, {"image": canvas.pixels})
        return made | {"label": self._numbers[label]}

    def _white(self, dtype: np.dtype[Any]) -> int:
        return {"uint8": 255, "uint16": self._spec.white}.get(dtype.name, 1)

    def _changed(self, pixels: Array, defects: list[Defect]) -> Canvas:
        is_float = pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1
        if pixels.shape[2] not in (1, 3) or not (is_float or pixels.dtype in (np.uint8, np.uint16)):
            raise InputError(
                "Synthesizer: takes grey or RGB pixels as uint8, uint16 or floats from 0 to 1, not "
                f"{pixels.shape[2]} channels of {pixels.dtype}. Put it before any normalisation."
            )
        editors = [pair for pair in self._makers if isinstance(pair[0], EditorModel)]
        if self._makers and not editors:
            raise InputError("Synthesizer: this generator makes whole images, so call `sample()`.")
        # Interleaving a tensor's planes is far quicker in OpenCV than in NumPy.
        is_planar = pixels.shape[2] > 1 and pixels[..., 0].flags.c_contiguous
        copy = cv2.merge(list(np.moveaxis(pixels, -1, 0))) if is_planar else pixels.copy()
        canvas = Canvas(copy, self._white(pixels.dtype), self._spec.channels, list(defects))
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        if rng.random() >= self._p:
            return canvas
        for _ in range(TRIES if editors else 0):
            model, label = editors[rng.integers(len(editors))]
            if isinstance(model, EditorModel) and model.edit(canvas, label, rng):
                break
        for augmenter in self._augmenters:
            canvas = self._transformed(replace(canvas, channels=pixels.shape[2]), augmenter)
        return canvas

    def _transformed(self, canvas: Canvas, augmenter: Augmenter) -> Canvas:
        (height, width), channels = canvas.size, canvas.channels
        transform = augmenter.build(
            replace(self._spec, height=height, width=width, channels=channels)
        )
        assert transform
        pixels = torch.from_numpy(canvas.read()).permute(2, 0, 1)[None]
        batch = Batch(pixels, torch.zeros(1, dtype=torch.long), defects=[canvas.all_defects])
        batch = keeping_defects(transform)(batch)
        scaled = batch.pixels[0].permute(1, 2, 0).numpy() * np.float32(canvas.white)
        new = (scaled if canvas.white == 1 else np.rint(scaled)).astype(
            canvas.pixels.dtype, order="C"
        )
        return replace(canvas, pixels=new, defects=list(defects_in(batch, 0) or ()))
