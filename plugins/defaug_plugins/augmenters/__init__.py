"""The built-in augmenters."""

from defaug_plugins.augmenters.classical import Classical
from defaug_plugins.augmenters.oversample import Oversample

__all__ = ["Classical", "Oversample"]
