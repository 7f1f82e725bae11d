"""A frozen vision transformer's view of an image."""

from pathlib import Path

import torch
from timm.layers.format import Format
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from defaug import ImageSpec, InputError
from defaug_plugins.classifiers.timm_network import Resize, adapt_size
from defaug_plugins.classifiers.timm_weights import create_backbone


class Tokens(nn.Module):
    """Standardised (N, 3, H, W) images to patch tokens (N, P, 3 × D) and a class token (N, D).

    The patch tokens come from a half, three quarters and all of the depth. The last layer alone
    has lost much of the texture that tells surface defects apart. With `any_size`, the positions
    are resampled for each batch.
    """

    def __init__(
        self, name: str, spec: ImageSpec, weights: Path | bool, any_size: bool = False
    ) -> None:
        super().__init__()
        self.network = create_backbone(name, weights).requires_grad_(False)
        if not isinstance(self.network, VisionTransformer) or not self.network.has_class_token:
            raise InputError(f"model: '{name}' is not a vision transformer with a class token.")
        embedding = self.network.patch_embed
        self.patch: int = embedding.patch_size[0]
        self.resize: nn.Module = nn.Identity()
        if any_size:
            embedding.strict_img_size, embedding.flatten = False, False
            embedding.output_fmt, embedding.dynamic_img_pad = Format.NHWC, True
            self.network.dynamic_img_size = True  # type: ignore[misc]
        elif (size := adapt_size(self.network, spec.size)) != spec.size:
            self.resize = Resize(spec.size, size)
        self.width: int = self.network.embed_dim
        depth = len(self.network.blocks)
        self.layers = sorted({max(0, depth * quarters // 4 - 1) for quarters in (2, 3, 4)})

    def grid(self, height: int, width: int) -> tuple[int, int]:
        return (height + self.patch - 1) // self.patch, (width + self.patch - 1) // self.patch

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        for block in self.network.blocks:  # a CPU's fused kernel is slow in bf16
            block.attn.fused_attn = not torch.is_autocast_enabled("cpu")
        levels = self.network.forward_intermediates(
            self.resize(images),
            self.layers,
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return torch.cat([patches for patches, _ in levels], dim=2), levels[-1][1][:, 0]
