"""The recipes to start from."""

from defaug import Data, Recipe, Split
from defaug_plugins.augmenters import Classical, Oversample
from defaug_plugins.classifiers import LeNet, Probe
from defaug_plugins.generators import DCGAN
from defaug_plugins.metrics import FID, SSIM, Classification, InceptionScore


def quickstart() -> Recipe:
    """The whole pipeline on rendered gears, in minutes, with no data and no download."""
    return Recipe(
        data=Data(path="sample:gears", size=64),
        split=Split(val=0.1, test=0.3),
        expand=[
            Oversample(to=50),
            DCGAN(steps=1500, width=128, anchor=30, closeness=0.75, samples=40),
            Classical(copies=4, shift=3),
        ],
        classifier=LeNet(),
        metrics=[
            Classification(),
            InceptionScore(features="classifier"),
            FID(features="classifier"),
            SSIM(),
        ],
    )


def baseline() -> Recipe:
    """No generation: frozen DINOv2 features, balanced classes, flips, shifts and brightness."""
    return Recipe(data=Data(size=224), online=[Classical()], classifier=Probe(symmetry="none"))
