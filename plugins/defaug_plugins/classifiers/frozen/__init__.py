"""Small heads on frozen pretrained networks. On few photos they beat fine-tuning."""

from defaug_plugins.classifiers.frozen.options import Locator, Probe

__all__ = ["Locator", "Probe"]
