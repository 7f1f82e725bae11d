"""A GAN for 10 to 100 photos, which paints a new surface over a coarse sketch of a photo."""

from defaug_plugins.generators.fewshot.options import FewshotGAN

__all__ = ["FewshotGAN"]
