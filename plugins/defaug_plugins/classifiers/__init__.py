"""The built-in classifiers."""

from defaug_plugins.classifiers.frozen import Locator, Probe
from defaug_plugins.classifiers.papers import VGG11, VGG16, LeNet, LightVGG
from defaug_plugins.classifiers.timm_classifier import Timm

__all__ = ["VGG11", "VGG16", "LeNet", "LightVGG", "Locator", "Probe", "Timm"]
