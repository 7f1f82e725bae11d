"""The rawhide paper's LeNet."""

from itertools import pairwise

from torch import nn

from defaug import ClassifierModel, ImageSpec
from defaug_plugins.classifiers.layers import PoolAndFlatten, Standardise, quiet_head

WIDTHS = (16, 32, 64, 128)
FINAL_SIDE = 2


def lenet(spec: ImageSpec, classes: int) -> ClassifierModel:
    """Table 6 of the rawhide paper, exactly so at 512 px.

    Each halving of the size below that drops one max pool, the earliest first. A final map larger
    than the table's 2 × 2 is averaged down to it.
    """
    layers: list[nn.Module] = [Standardise()]
    height, width = spec.size
    for block, (before, after) in enumerate(pairwise((spec.channels, *WIDTHS))):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        height, width = height // 2, width // 2
        later_blocks = len(WIDTHS) - 1 - block
        if min(height, width) >= 2 * FINAL_SIDE * 4**later_blocks:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))  # an odd edge may hold the defect
            height, width = (height + 1) // 2, (width + 1) // 2
    pool = PoolAndFlatten(WIDTHS[-1], height, width, FINAL_SIDE)
    return ClassifierModel(nn.Sequential(*layers, pool), quiet_head(pool.features, classes))
