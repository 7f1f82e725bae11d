"""torchvision's VGGs, fitted to a spec."""

import torch
from torch import nn
from torchvision.models import get_model

from defaug import ClassifierModel, ImageSpec
from defaug_plugins.classifiers.layers import PoolAndFlatten, Standardise, keep_variance, quiet_head

STRIDE = 32
FINAL_SIDE = 7


def vgg(name: str, spec: ImageSpec, classes: int) -> ClassifierModel:
    """A baseline from Table 8 of the gear paper, without batch norm or pretrained weights.

    Below 224 px the first dense layer shrinks with the map that enters it.
    """
    with torch.device("meta"):  # allocates nothing for the layers that are replaced
        stock = get_model(name, init_weights=False)
        stock.features[0] = nn.Conv2d(spec.channels, 64, 3, padding=1)
    first, *hidden, last = stock.classifier
    for layer in (stock.features, *hidden):
        layer.to_empty(device=torch.get_default_device())
    pool = PoolAndFlatten(512, spec.height // STRIDE, spec.width // STRIDE, FINAL_SIDE)
    dense = nn.Linear(pool.features, first.out_features)
    body = nn.Sequential(Standardise(), stock.features, pool, dense, *hidden)
    keep_variance(body)
    return ClassifierModel(body, quiet_head(last.in_features, classes))
