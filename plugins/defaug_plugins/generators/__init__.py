"""Generators."""

from defaug_plugins.generators.dcgan import DCGAN
from defaug_plugins.generators.fewshot import FewshotGAN
from defaug_plugins.generators.gan.options import GAN
from defaug_plugins.generators.patch_synthesis import PatchSynthesis
from defaug_plugins.generators.procedural import Procedural
from defaug_plugins.generators.resb_ham import ResBHAMDCGAN
from defaug_plugins.generators.transplant import Transplant
from defaug_plugins.generators.wgan_gp import WGANGP

__all__ = [
    "DCGAN",
    "GAN",
    "WGANGP",
    "FewshotGAN",
    "PatchSynthesis",
    "Procedural",
    "ResBHAMDCGAN",
    "Transplant",
]
