"""New arrangements of a photo's own patches, with no training."""

from defaug_plugins.generators.patch_synthesis.options import PatchSynthesis

__all__ = ["PatchSynthesis"]
