"""Logistic regression on pooled frozen features."""

import torch
from torch import Tensor, nn

from defaug import Images, ImageSpec
from defaug_plugins.classifiers.frozen.fitting import Example, FrozenModel
from defaug_plugins.classifiers.frozen.options import Probe
from defaug_plugins.classifiers.frozen.regression import regress, statistics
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
        return torch.cat([statistics(patches), summary], dim=1)


class ProbeModel(FrozenModel):
    def __init__(self, options: Probe, spec: ImageSpec, classes: int, pretrained: bool) -> None:
        tokens = Tokens(options.model, spec, pretrained and (options.weights or True))
        head = nn.Linear((3 * len(tokens.layers) + 1) * tokens.width, classes)
        super().__init__(Statistics(tokens), nn.Identity(), head)
        self.options, self.block = options, tokens.width

    def learn(self, examples: list[Example], images: Images) -> None:
        options, head = self.options, self.head
        features = torch.stack([example.features for example in examples]).float()
        labels = torch.tensor([example.label for example in examples])
        weight, bias = regress(
            features, labels, head.out_features, self.block, options.steps, options.weight_decay
        )
        head.load_state_dict({"weight": weight, "bias": bias})

    def leaning(self, images: Images) -> Tensor:
        """Towards or away from the common classes."""
        real = images.of_origin("real")
        frequency = real.labels.bincount(minlength=len(images.classes)).clamp(min=1).float().log()
        return frequency - frequency.mean()
