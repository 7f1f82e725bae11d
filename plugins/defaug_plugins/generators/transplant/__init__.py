"""Real defects, varied and blended onto real good parts."""

from defaug_plugins.generators.transplant.options import Transplant

__all__ = ["Transplant"]
