"""A patch classifier that learns from masks, on frozen features."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy, dropout, interpolate, max_pool2d

from defaug import Images, ImageSpec, InputError
from defaug_plugins.classifiers.frozen.fitting import Example, FrozenModel
from defaug_plugins.classifiers.frozen.options import Locator
from defaug_plugins.classifiers.frozen.tokens import Tokens
from defaug_plugins.classifiers.frozen.views import TURNS
from defaug_plugins.classifiers.timm_weights import create_backbone

STRIDES = (4, 8, 16)
HIDDEN = 128
WORST_PATCHES = 3
DEFECT_PATCHES, CLEAN_PATCHES = 40, 60
CLEAN_SHARE = 0.75
FURTHEST_SHIFT = 6.0


class Patches(nn.Module):
    """Pixels to (N, P, D): each patch's tokens, and the strongest CNN responses within it."""

    def __init__(self, tokens: Tokens, name: str, weights: Path | bool) -> None:
        super().__init__()
        self.tokens = tokens
        self.detail = create_backbone(name, weights).requires_grad_(False)
        stages = {s["reduction"]: (i, s["num_chs"]) for i, s in enumerate(self.detail.feature_info)}
        if not set(STRIDES) <= stages.keys() or not hasattr(self.detail, "forward_intermediates"):
            raise InputError(f"detail_model: '{name}' is not a CNN with strides 4, 8 and 16.")
        self.stages = [stages[stride][0] for stride in STRIDES]
        self.width = len(tokens.layers) * tokens.width + sum(stages[s][1] for s in STRIDES)

    def forward(self, pixels: Tensor) -> Tensor:
        # By each photo's own contrast, since exposure varies more than a faint defect does.
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        images = (centred / (contrast + 0.02)).expand(-1, 3, -1, -1)
        size = [STRIDES[-1] * cells for cells in self.tokens.grid]
        maps = self.detail.forward_intermediates(
            interpolate(images, size, mode="bilinear"),
            self.stages,
            stop_early=True,
            intermediates_only=True,
        )
        pooled = [max_pool2d(m, STRIDES[-1] // s) for m, s in zip(maps, STRIDES, strict=True)]
        detail = torch.cat(pooled, dim=1).flatten(2).transpose(1, 2)
        return torch.cat([self.tokens(images)[0], detail], dim=2)


class WorstPatches(nn.Module):
    """Patches to each class's evidence over a clean surface, followed by pooled hidden units."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, HIDDEN)
        self.scores = nn.Linear(HIDDEN, classes + 1)  # the last is a clean surface

    def judge(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        hidden = nn.functional.gelu(self.hidden(patches))
        return self.scores(hidden), hidden

    def forward(self, patches: Tensor) -> Tensor:
        scores, hidden = self.judge(patches)
        evidence = scores[..., :-1] - scores[..., -1:]
        worst = evidence.topk(min(WORST_PATCHES, patches.shape[1]), dim=1).values.mean(1)
        return torch.cat([worst, hidden.amax(1)], dim=1)


class LocatorModel(FrozenModel):
    most_turns = TURNS["flips"]

    def __init__(self, options: Locator, spec: ImageSpec, classes: int, pretrained: bool) -> None:
        tokens = Tokens(options.model, spec, pretrained and (options.weights or True))
        detail_weights = pretrained and (options.detail_weights or True)
        patches = Patches(tokens, options.detail_model, detail_weights)
        super().__init__(
            patches, WorstPatches(patches.width, classes), nn.Linear(classes + HIDDEN, classes)
        )
        self.options, self.grid = options, tokens.grid
        self._is_defect = torch.ones(classes)

    def learn(self, examples: list[Example], images: Images) -> None:
        options, classes = self.options, len(images.classes)
        _, summariser, head = self._parts
        assert isinstance(summariser, WorstPatches)
        device = head.weight.device
        marked = {e.label for e in examples if e.mask is not None and e.mask.any()} - {images.good}
        self._is_defect = torch.tensor([float(label in marked) for label in range(classes)])
        chosen = [
            self._patches_of(example, example.label in marked, classes) for example in examples
        ]
        patches, labels, weights = (torch.cat(column) for column in zip(*chosen, strict=True))
        shares = torch.full((classes + 1,), (1 - CLEAN_SHARE) / max(1, len(marked)))
        shares[classes] = CLEAN_SHARE
        weights = weights * (shares / labels.bincount(weights, classes + 1))[labels]
        sample = patches[:: max(1, len(patches) // 5000)].float()
        mean, spread = sample.mean(0).to(device), sample.std(0).to(device)
        spread = spread + 0.1 * spread.mean()

        summariser.hidden.reset_parameters()
        summariser.scores.reset_parameters()
        optimizer = torch.optim.AdamW(
            summariser.parameters(), weight_decay=options.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, options.learning_rate, max(4, options.steps), cycle_momentum=False
        )
        draws = torch.multinomial(weights, options.steps * options.batch_size, replacement=True)
        for rows in draws.view(options.steps, -1):
            inputs = dropout((patches[rows].to(device) - mean) / spread, 0.1)
            optimizer.zero_grad()
            cross_entropy(summariser.judge(inputs)[0], labels[rows].to(device)).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            summariser.hidden.weight.div_(spread)
            summariser.hidden.bias.sub_(summariser.hidden.weight @ mean)
            # A class without defects scores zero, so it wins when no patch looks like one.
            head.weight.zero_()[:, :classes] = self._is_defect.diag()
            head.bias.zero_()

    def _patches_of(
        self, example: Example, is_defect: bool, clean: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Some of a photo's patches, their labels, and weights that make each defect count once."""
        cover = torch.zeros(1, *self.grid)
        if is_defect and example.mask is not None:
            cover = adaptive_avg_pool2d(example.mask.float(), self.grid)
        on_defect = (cover > 0) & (cover >= min(0.25, float(cover.max()) / 2))
        # Of a defective photo without a mask, no patch is known to be clean.
        is_clear = (max_pool2d(cover, 3, 1, 1) == 0) & (not is_defect or bool(cover.any()))

        def some(places: Tensor, count: int) -> Tensor:
            found = places.flatten().nonzero()[:, 0]
            return found[torch.randperm(len(found))[:count]]

        defects, clear = some(on_defect, DEFECT_PATCHES), some(is_clear, CLEAN_PATCHES)
        labels = torch.tensor(
            [example.label] * len(defects) + [clean] * len(clear), dtype=torch.long
        )
        weights = torch.where(labels == clean, 1, 1 / max(1, len(defects)))
        return example.features[torch.cat([defects, clear])], labels, weights

    def leaning(self, images: Images) -> Tensor:
        """Towards or away from finding nothing."""
        return FURTHEST_SHIFT * (1 - self._is_defect)
