"""WGAN-GP: DCGAN's networks under the Wasserstein loss with a gradient penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from defaug import ImageSpec
from defaug_plugins.generators.dcgan import RAWHIDE_BASELINE
from defaug_plugins.generators.gan.options import GAN, inherited

if TYPE_CHECKING:
    from torch import nn

WASSERSTEIN: dict[str, Any] = {"loss": "wasserstein", "critic_steps": 5, "betas": (0.0, 0.9)}


class WGANGP(GAN):
    """A Wasserstein GAN with a gradient penalty, on DCGAN's networks."""

    name: ClassVar[str] = "wgan-gp"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": RAWHIDE_BASELINE | WASSERSTEIN | {"critic_norm": "instance"}
    }

    loss: Literal["wasserstein"] = Field("wasserstein", description="Fixed for this GAN.")
    steps: int = inherited("steps", 4000)
    learning_rate: float = inherited("learning_rate", 4e-4)
    r1: float = inherited("r1", 0)
    penalty_every: int = inherited("penalty_every", 2)
    sharpen: float = inherited("sharpen", 16)
    anchor: float = inherited("anchor", 100)
    # Batch norm would couple the images that the penalty treats one by one.
    critic_norm: Literal["spectral", "instance", "none"] = Field(
        "none", description="The critic's normalisation."
    )

    def networks(self, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
        from defaug_plugins.generators.gan import plain_networks

        return plain_networks.build(self, spec, classes, self.critic_norm)
