"""The small network that judges each patch, and its training."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, cross_entropy, gelu

from defaug_plugins.classifiers.frozen.fitting import Example
from defaug_plugins.classifiers.frozen.marks import Marks
from defaug_plugins.classifiers.frozen.options import Locator
from defaug_plugins.classifiers.frozen.regression import statistics

HIDDEN = 128
WORST_PATCHES = 3
DEFECT_PATCHES = 40
ALL_CLEAN_PATCHES = 60_000
CLEAN_SHARE = 0.75
SURFACE_NOISE = 0.3


class Surroundings(nn.Module):
    """Appends to (N, rows, columns, D) patches some features' means over 3 × 3 of them."""

    def __init__(self, features: slice) -> None:
        super().__init__()
        self.features = features
        self.width: int = features.stop - features.start

    def forward(self, patches: Tensor) -> Tensor:
        maps = patches[..., self.features].permute(0, 3, 1, 2)
        means = avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
        return torch.cat([patches, means.permute(0, 2, 3, 1)], dim=3)


class WorstPatches(nn.Module):
    """Patches to each class's evidence over a clean surface, then pooled hidden units, and with
    `overview` the patches' statistics."""

    def __init__(
        self, width: int, classes: int, overview: bool, around: Surroundings | None
    ) -> None:
        super().__init__()
        self.widen = around or nn.Identity()
        self.hidden = nn.Linear(width + (around.width if around else 0), HIDDEN)
        self.scores = nn.Linear(HIDDEN, classes + 1)  # the last is a clean surface
        self.overview = overview
        self.features = classes + HIDDEN + 3 * width * overview

    def forward(self, patches: Tensor) -> Tensor:
        evidence, hidden = self._judge(patches)
        worst = evidence.topk(torch.sym_min(WORST_PATCHES, hidden.shape[1]), dim=1).values.mean(1)
        whole = [statistics(patches.flatten(1, 2))] if self.overview else []
        return torch.cat([worst, hidden.amax(1), *whole], dim=1)

    def _judge(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.scores(hidden := gelu(self.hidden(self.widen(patches).flatten(1, 2))))
        return scores[..., :-1] - scores[..., -1:], hidden

    @torch.no_grad()
    def evidence_in(self, photo: Example) -> Tensor:
        """Each patch's evidence for the photo's own class."""
        return self._judge(photo.features[None].to(self.hidden.weight))[0][0, :, photo.label].cpu()

    def learn(self, photos: list[tuple[Example, Marks]], options: Locator, steps: int) -> None:
        device, clean = self.hidden.weight.device, self.scores.out_features - 1
        each = ALL_CLEAN_PATCHES // len(photos) + 1
        chosen = [_some_patches(marks, each, clean) for _, marks in photos]
        places, labels, weights = (torch.cat(column) for column in zip(*chosen, strict=True))
        patches = torch.empty(len(places), self.hidden.in_features, dtype=torch.half)
        counts = [len(mine) for mine, *_ in chosen]
        for (photo, _), mine, rows in zip(
            photos, places.split(counts), patches.split(counts), strict=True
        ):
            rows.copy_(self.widen(photo.features[None]).flatten(0, 2)[mine])
        shares = torch.full((clean + 1,), (1 - CLEAN_SHARE) / max(1, len(labels.unique()) - 1))
        shares[clean] = CLEAN_SHARE
        weights = weights * (shares / labels.bincount(weights, clean + 1))[labels]
        sample = patches[:: max(1, len(patches) // 5000)].float()
        mean, spread = sample.mean(0).to(device), sample.std(0, correction=0).to(device)
        spread = spread + 0.1 * spread.mean() + 1e-6

        self.hidden.reset_parameters()
        self.scores.reset_parameters()
        optimizer = torch.optim.AdamW(
            self.parameters(), weight_decay=options.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, options.learning_rate, max(4, steps), cycle_momentum=False
        )
        draws = torch.multinomial(weights, steps * options.batch_size, replacement=True)
        for rows in draws.view(steps, -1):
            inputs, truth = (patches[rows].to(device) - mean) / spread, labels[rows].to(device)
            # The difference between two clean patches moves a patch onto another surface.
            if len(surfaces := inputs[truth == clean]):
                first, second = surfaces[torch.randint(len(surfaces), (2, len(rows)))]
                inputs = inputs.add(first - second, alpha=SURFACE_NOISE)
            optimizer.zero_grad()
            cross_entropy(self.scores(gelu(self.hidden(inputs))), truth).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            self.hidden.weight.div_(spread)
            self.hidden.bias.sub_(self.hidden.weight @ mean)


def _some_patches(marks: Marks, most_clean: int, clean: int) -> tuple[Tensor, Tensor, Tensor]:
    """Patches' places, their labels, and weights that make each defect count once."""

    def some(places: Tensor, count: int) -> Tensor:
        found = places.nonzero()[:, 0]
        return found[torch.randperm(len(found))[:count]]

    chosen = {label: some(places, DEFECT_PATCHES) for label, places in marks.defects.items()}
    chosen[clean] = some(marks.clean, most_clean)
    labels = torch.cat([torch.full_like(places, label) for label, places in chosen.items()])
    weights = torch.where(labels == clean, 1, 1 / labels.bincount()[labels])
    return torch.cat(list(chosen.values())), labels, weights
