"""Logistic regression on statistics of frozen features."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

STEPS = 60
PENALTY = 1e-5


def statistics(patches: Tensor) -> Tensor:
    """(N, P, D) to (N, 3 × D): each feature's mean, spread and maximum over the patches."""
    mean = patches.mean(1)
    spread = (patches - mean[:, None]).square().mean(1).sqrt()
    return torch.cat([mean, spread, patches.amax(1)], dim=1)


def regress(
    features: Tensor,
    labels: Tensor,
    classes: int,
    block: int,
    steps: int = STEPS,
    penalty: float = PENALTY,
) -> tuple[Tensor, Tensor]:
    """The weight and bias of a linear layer. Each `block` features are one kind of statistic."""
    mean, scale = features.mean(0), _scale(features, block)
    inputs = (features - mean) / scale
    balance = 1 / labels.bincount(minlength=classes).clamp(min=1)
    weight = torch.zeros(classes, features.shape[1], requires_grad=True)
    bias = torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = cross_entropy(inputs @ weight.T + bias, labels, balance)
        (total := total + penalty * weight.square().sum()).backward()
        return total

    optimizer.step(loss)
    plain = weight.detach() / scale
    return plain, bias.detach() - plain @ mean


def _scale(features: Tensor, block: int) -> Tensor:
    """Gives each block of statistics an equal say, and the whole vector a length near 1."""
    blocks = (features - features.mean(0)).unflatten(1, (-1, block))
    spread = blocks.square().mean(0).sqrt()
    # Only part of the way to unit variance, which a few photos estimate badly.
    spread = spread + 0.5 * spread.mean(1, keepdim=True) + 1e-6
    lengths = (blocks / spread).square().sum(2).sqrt().mean(0).clamp(min=1e-3)
    return torch.flatten(spread * lengths[:, None] * math.sqrt(len(lengths)))
