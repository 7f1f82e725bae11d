"""A patch classifier on frozen features. It learns from masks, or finds the defects itself."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from defaug import Images, ImageSpec
from defaug_plugins.classifiers.frozen import marks
from defaug_plugins.classifiers.frozen.fitting import Example, FrozenModel
from defaug_plugins.classifiers.frozen.options import Locator
from defaug_plugins.classifiers.frozen.patch_head import HIDDEN, Surroundings, WorstPatches
from defaug_plugins.classifiers.frozen.regression import regress
from defaug_plugins.classifiers.frozen.shapes import KeptShape
from defaug_plugins.classifiers.frozen.tokens import Tokens
from defaug_plugins.classifiers.frozen.views import TURNS
from defaug_plugins.classifiers.timm_weights import create_backbone, stages_of

STRIDES = (4, 8, 16)
SEARCHES = 2
USUAL_SHIFT, FURTHEST_SHIFT = 2.5, 6.0
"""Of the clean class's logit: the worst of hundreds of clean patches looks a little defective."""
ALARM_QUANTILE, ALARM_SHARE = 0.95, 0.4
OVERVIEW_SHARES = (0.25, 0.6, 1.0)


class Patches(nn.Module):
    """Pixels to (N, rows, columns, D): each patch's tokens and its strongest CNN responses."""

    def __init__(self, tokens: Tokens, name: str, weights: Path | bool) -> None:
        super().__init__()
        self.tokens = tokens
        self.detail = create_backbone(name, weights).requires_grad_(False)
        self.stages, widths = stages_of(self.detail, STRIDES, f"detail_model: '{name}'")
        self.width = len(tokens.layers) * tokens.width + sum(widths)

    def forward(self, pixels: Tensor) -> Tensor:
        # By each photo's own contrast, since exposure varies more than a faint defect does.
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        images = (centred / (contrast + 0.02)).expand(-1, 3, -1, -1)
        grid = self.tokens.grid(*pixels.shape[2:])
        size = [STRIDES[-1] * cells for cells in grid]
        maps = self.detail.forward_intermediates(
            interpolate(images, size, mode="bilinear"),
            self.stages,
            stop_early=True,
            intermediates_only=True,
        )
        pooled = [max_pool2d(m, STRIDES[-1] // s) for m, s in zip(maps, STRIDES, strict=True)]
        detail = torch.cat(pooled, dim=1).permute(0, 2, 3, 1)
        return torch.cat([self.tokens(images)[0].unflatten(1, grid), detail], dim=3)


class LocatorModel(FrozenModel):
    most_turns = TURNS["flips"]

    def __init__(self, options: Locator, spec: ImageSpec, classes: int, pretrained: bool) -> None:
        weights = pretrained and (options.weights or True)
        tokens = Tokens(options.model, spec, weights, any_size=bool(options.keep_shape))
        detail_weights = pretrained and (options.detail_weights or True)
        patches = Patches(tokens, options.detail_model, detail_weights)
        # Of the three depths, the middle one finds defects most often.
        middle = len(tokens.layers) // 2 * tokens.width
        deeper = slice(middle, len(tokens.layers) * tokens.width)
        around = Surroundings(deeper) if options.surroundings else None
        judge = WorstPatches(patches.width, classes, options.overview, around)
        super().__init__(patches, judge, nn.Linear(judge.features, classes))
        self.options = options
        if options.keep_shape:
            self.size_for = KeptShape(options.keep_shape, tokens.grid(*spec.size), tokens.patch)
        self.variants = len(OVERVIEW_SHARES) if options.overview else 1
        self._telling = slice(middle, middle + tokens.width)
        self._is_clean = torch.zeros(classes)
        self._overview: tuple[Tensor, Tensor] | None = None

    def learn(self, examples: list[Example], images: Images) -> None:
        judge, classes = self.summariser, len(images.classes)
        assert isinstance(judge, WorstPatches)
        clean = self.options.clean_class(images)
        self._is_clean = (torch.arange(classes) == (-1 if clean is None else clean)).float()
        known: list[tuple[Example, marks.Marks]] = []
        unmasked = []
        for example in examples:
            if example.label == clean:
                known.append((example, marks.all_clean(len(example.patches))))
            elif example.masks:
                known.append((example, marks.from_masks(example.masks, example.grid)))
            elif clean is not None:
                unmasked.append(example)
        if unmasked:
            known += self._search(judge, unmasked, known, clean)
        judge.learn(known, self.options, self.options.steps)
        if self.options.overview:
            summaries = torch.cat([example.statistics for example in examples])
            labels = torch.tensor([example.label for example in examples])
            self._overview = regress(summaries, labels, classes, examples[0].features.shape[2])

    def _search(
        self,
        judge: WorstPatches,
        photos: list[Example],
        known: list[tuple[Example, marks.Marks]],
        clean: int | None,
    ) -> list[tuple[Example, marks.Marks]]:
        """Start from the strangest patches, then take those that a classifier of them prefers."""
        usual = [e.patches[:, self._telling] for e, _ in known if e.label == clean]
        suspicions = marks.strangeness([e.patches[:, self._telling] for e in photos], usual)

        def suspected() -> list[tuple[Example, marks.Marks]]:
            pairs = zip(photos, suspicions, strict=True)
            return [(photo, marks.from_suspicion(mine, photo.label)) for photo, mine in pairs]

        for _ in range(SEARCHES):
            judge.learn([*known, *suspected()], self.options, math.ceil(self.options.steps / 2))
            suspicions = [judge.evidence_in(photo) for photo in photos]
        return suspected()

    def select(self, variant: int) -> None:
        head, classes = self.head, len(self._is_clean)
        share = OVERVIEW_SHARES[variant] if self._overview else 0
        weight, bias = torch.zeros(head.weight.shape), (1 - share) * USUAL_SHIFT * self._is_clean
        # The clean class has no evidence of its own, so it wins when no patch looks defective.
        weight[:, :classes] = (1 - share) * (1 - self._is_clean).diag()
        if self._overview:
            weight[:, classes + HIDDEN :] = share * self._overview[0]
            bias += share * self._overview[1]
        head.load_state_dict({"weight": weight, "bias": bias})

    def handicaps(self, logits: Tensor, labels: Tensor) -> Tensor:
        """A defect that clean parts often seem to have needs more evidence than the others."""
        is_clean = self._is_clean.bool()
        if not is_clean.any():
            return super().handicaps(logits, labels)
        of_clean = logits[is_clean[labels]]
        alarms = (of_clean - of_clean[:, is_clean]).quantile(ALARM_QUANTILE, dim=0)
        return ALARM_SHARE * (alarms - alarms[~is_clean].mean()) * ~is_clean

    def leaning(self, images: Images) -> Tensor:
        """Towards or away from finding nothing."""
        return FURTHEST_SHIFT * self._is_clean
