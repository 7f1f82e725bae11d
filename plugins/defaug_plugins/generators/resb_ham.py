"""ResB-HAM-DCGAN, the rawhide paper's model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from defaug import ImageSpec
from defaug_plugins.generators.gan.options import GAN, NOTHING_ADDED, inherited
from defaug_plugins.generators.wgan_gp import WASSERSTEIN

if TYPE_CHECKING:
    from torch import nn


class ResBHAMDCGAN(GAN):
    """A GAN of residual blocks with channel and spatial attention."""

    name: ClassVar[str] = "resb-ham-dcgan"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": NOTHING_ADDED
        | WASSERSTEIN
        | {
            "epochs": 2500,
            "batch_size": 32,
            "learning_rate": 1e-4,
            "critic_learning_rate": 4e-4,
            "width": 512,
            "instance_norm": "all",
            "critic_spectral_norm": True,
        }
    }

    width: int = inherited("width", 128)
    residual: bool = Field(True, description="Residual blocks, or one convolution for each level.")
    attention: bool = Field(True, description="The two hybrid attention blocks in each network.")
    eca_kernel: Literal[3, 5, 7, "formula"] = Field(
        3, description="The tables' 3, or equation 5's size for each channel count."
    )
    instance_norm: Literal["all", "blocks", "none"] = Field(
        "none", description="Where the critic has instance norm, which hides overall contrast."
    )
    critic_spectral_norm: bool = Field(False, description="Spectral norm in the critic too.")
    leaky_output: bool = Field(False, description="End the critic in LeakyReLU, as Table 2 does.")

    def networks(self, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
        from defaug_plugins.generators.gan import resb_ham_networks

        return resb_ham_networks.build(self, spec, classes)
