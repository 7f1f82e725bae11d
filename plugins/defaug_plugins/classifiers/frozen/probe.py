"""Logistic regression on pooled frozen features."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from defaug import Images, ImageSpec
from defaug_plugins.classifiers.frozen.fitting import Example, FrozenModel
from defaug_plugins.classifiers.frozen.options import Probe
from defaug_plugins.classifiers.frozen.tokens import Tokens
from defaug_plugins.classifiers.layers import Standardise


class Statistics(nn.Module):
    """Pixels to each feature's mean, spread and maximum over the patches, and the class token."""

    def __init__(self, tokens: Tokens) -> None:
        super().__init__()
        config = tokens.network.pretrained_cfg
        self.standardise = Standardise(config["mean"], config["std"])
        self.tokens = tokens

    def forward(self, pixels: Tensor) -> Tensor:
        patches, summary = self.tokens(self.standardise(pixels))
        mean = patches.mean(1)
        spread = (patches - mean[:, None]).square().mean(1).sqrt()
        return torch.cat([mean, spread, patches.amax(1), summary], dim=1)


class ProbeModel(FrozenModel):
    def __init__(self, options: Probe, spec: ImageSpec, classes: int, pretrained: bool) -> None:
        tokens = Tokens(options.model, spec, pretrained and (options.weights or True))
        head = nn.Linear((3 * len(tokens.layers) + 1) * tokens.width, classes)
        super().__init__(Statistics(tokens), nn.Identity(), head)
        self.options, self.block = options, tokens.width

    def learn(self, examples: list[Example], images: Images) -> None:
        head = self._parts[2]
        features = torch.stack([example.features for example in examples]).float()
        labels = torch.tensor([example.label for example in examples])
        mean, scale = features.mean(0), self._scale(features)
        inputs = (features - mean) / scale
        balance = 1 / labels.bincount(minlength=head.out_features).clamp(min=1)
        weight = torch.zeros(head.weight.shape, requires_grad=True)
        bias = torch.zeros(head.out_features, requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=self.options.steps, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = cross_entropy(inputs @ weight.T + bias, labels, balance)
            (total := total + self.options.weight_decay * weight.square().sum()).backward()
            return total

        optimizer.step(loss)
        with torch.no_grad():
            head.weight.copy_(weight / scale)
            head.bias.copy_(bias - (weight / scale) @ mean)

    def _scale(self, features: Tensor) -> Tensor:
        """Gives each block of statistics an equal say, and the whole vector a length near 1."""
        blocks = (features - features.mean(0)).unflatten(1, (-1, self.block))
        spread = blocks.square().mean(0).sqrt()
        # Only part of the way to unit variance, which a few photos estimate badly.
        spread = spread + 0.5 * spread.mean(1, keepdim=True) + 1e-6
        lengths = (blocks / spread).square().sum(2).sqrt().mean(0).clamp(min=1e-3)
        return torch.flatten(spread * lengths[:, None] * math.sqrt(len(lengths)))

    def leaning(self, images: Images) -> Tensor:
        """Towards or away from the common classes."""
        real = images.of_origin("real")
        frequency = real.labels.bincount().float().log()
        return frequency - frequency.mean()
