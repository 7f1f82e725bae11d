"""Distances between two sets of feature vectors."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch_fidelity import KEY_METRIC_FID
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_part

from defaug_plugins.metrics.features import Features
from defaug_plugins.metrics.scoring import Comparison, Scorer
from defaug_plugins.metrics.values import Values

ROWS = 1024  # of a matrix of pairs at once, which bounds memory
Distance = Callable[[Tensor, Tensor], tuple[float, ...]]


class DistanceScorer(Scorer):
    def __init__(self, features: Features, keys: tuple[str, ...], distance: Distance) -> None:
        self.keys = keys
        self.basis = f"{features.basis}, against the real training photos"
        self._features = features
        self._distance = distance

    def figures(self, comparison: Comparison) -> Values:
        vectors = self._features.vectors
        figures = self._distance(vectors(comparison.images), vectors(comparison.real))
        return dict(zip(self.keys, figures, strict=True))


def frechet(first: Tensor, second: Tensor) -> tuple[float]:
    if min(len(first), len(second)) > first.shape[1] > 1:
        statistics = map(fid_features_to_statistics, (first, second))
        distance = fid_statistics_to_metric(*statistics, False)[KEY_METRIC_FID]
    else:
        # With covariances AᵀA and BᵀB, the trace of their product's root is the sum of the
        # singular values of ABᵀ, whose size is the number of images and not of dimensions.
        a, b = ((x - x.mean(0)) / math.sqrt(len(x) - 1) for x in (first, second))
        shift = (first.mean(0) - second.mean(0)).square().sum()
        traces = a.square().sum() + b.square().sum()
        distance = float(shift + traces - 2 * torch.linalg.svdvals(a @ b.T).sum())
    return (max(distance, 0.0),)


def kernel_distance(first: Tensor, second: Tensor) -> tuple[float]:
    """The unbiased estimate on all images: the value that the usual mean over subsets tends to."""

    def kernel(products: Tensor) -> float:
        return float((products / first.shape[1] + 1).pow(3).sum())

    def total(a: Tensor, b: Tensor) -> float:
        return sum(kernel(rows @ b.T) for rows in a.split(ROWS))

    def within(x: Tensor) -> float:
        return (total(x, x) - kernel(x.square().sum(1))) / (len(x) * (len(x) - 1))

    between = total(first, second) / (len(first) * len(second))
    return (within(first) + within(second) - 2 * between,)


def precision_recall(images: Tensor, real: Tensor, neighbours: int) -> tuple[float, float]:
    precision, recall = calculate_precision_recall_part(images, real, neighbours, ROWS)
    return precision, recall
