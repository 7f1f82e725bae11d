"""The gear paper's light VGG."""

import math

from torch import nn

from defaug import ClassifierModel, ImageSpec
from defaug_plugins.classifiers.layers import PoolAndFlatten, Standardise, keep_variance, quiet_head

BLOCKS = ((64,), (128,), (256, 256), (384, 384, 256))
DENSE = 256
FINAL_SIDE = 5
SLOPE = 0.2
DROPOUT = 0.2


def light_vgg(spec: ImageSpec, classes: int) -> ClassifierModel:
    """A reconstruction of Table 3 of the gear paper.

    The table's pool strides (2, 1, 1, 2) would give over 140 million parameters, where the paper
    reports 5.76 million. That count needs a 5 × 5 map before the dense layers, so here every pool
    has stride 2, and a larger map is then averaged down to 5 × 5.
    """
    layers: list[nn.Module] = [Standardise()]
    channels = spec.channels
    for block in BLOCKS:
        for filters in block:
            layers += [nn.Conv2d(channels, filters, 3, 1, 1), nn.LeakyReLU(SLOPE, inplace=True)]
            channels = filters
        layers.append(nn.MaxPool2d(3, 2, 1))
    height, width = (math.ceil(side / 2 ** len(BLOCKS)) for side in spec.size)
    layers.append(pool := PoolAndFlatten(channels, height, width, FINAL_SIDE))
    for inputs in (pool.features, DENSE):
        layers += [nn.Linear(inputs, DENSE), nn.LeakyReLU(SLOPE), nn.Dropout(DROPOUT)]
    body = nn.Sequential(*layers)
    keep_variance(body, SLOPE)
    return ClassifierModel(body, quiet_head(DENSE, classes))
