"""DCGAN, in its usual form and in the gear paper's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from defaug import ImageSpec
from defaug_plugins.generators.gan.options import GAN, NOTHING_ADDED

if TYPE_CHECKING:
    from torch import nn

PUBLISHED: dict[str, Any] = NOTHING_ADDED | {"critic_norm": "batch", "width": 512, "loss": "bce"}
RAWHIDE_BASELINE: dict[str, Any] = PUBLISHED | {
    "epochs": 2500,
    "batch_size": 32,
    "learning_rate": 2e-4,
    "critic_learning_rate": 2e-4,
    "betas": (0.5, 0.999),
}
CriticNorm = Literal["spectral", "batch", "instance", "none"]


class DCGAN(GAN):
    """A deep convolutional GAN: the quickest of the three."""

    name: ClassVar[str] = "dcgan"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": RAWHIDE_BASELINE,
        "gear-paper": PUBLISHED
        | {
            "architecture": "gear",
            "per": "image",
            "steps": 1000,
            "batch_size": 8,
            "learning_rate": 1e-4,
            "critic_learning_rate": 1e-4,
            "betas": (0.5, 0.999),
            "width": 256,
        },
    }

    preset: Literal["default", "paper", "gear-paper"] = Field(  # type: ignore[assignment]
        "default",
        description="`paper` is the rawhide paper's baseline; `gear-paper`, that paper's GAN.",
    )
    architecture: Literal["standard", "gear"] = Field(
        "standard", description="`gear` is the gear paper's Tables 1 and 2."
    )
    critic_norm: CriticNorm = Field("none", description="The standard critic's normalisation.")

    def networks(self, spec: ImageSpec, classes: int) -> tuple[nn.Module, nn.Module]:
        from defaug_plugins.generators.gan import gear_networks, plain_networks

        if self.architecture == "gear":
            return gear_networks.build(self, spec, classes)
        return plain_networks.build(self, spec, classes, self.critic_norm)
