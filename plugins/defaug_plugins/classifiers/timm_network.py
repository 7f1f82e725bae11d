"""A timm model with its own preprocessing, for any working size."""

import math
from pathlib import Path
from typing import Any

import torch
from timm.layers.patch_embed import PatchEmbed
from timm.models.eva import Eva
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import interpolate

from defaug import ClassifierModel, ImageSpec, InputError
from defaug_plugins.classifiers.layers import Standardise, quiet_head
from defaug_plugins.classifiers.timm_weights import create_backbone
from defaug_plugins.pretrained import first_line


class Resize(nn.Module):
    def __init__(self, source: tuple[int, int], size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.shrinks = size[0] < source[0] or size[1] < source[1]

    def forward(self, pixels: Tensor) -> Tensor:
        return interpolate(pixels, self.size, mode="bilinear", antialias=self.shrinks)


def timm_network(name: str, spec: ImageSpec, classes: int, weights: Path | bool) -> ClassifierModel:
    """Grey images are repeated into three channels, so trained filters apply unchanged."""
    backbone = create_backbone(name, weights)
    size = adapt_size(backbone, spec.size)
    body = nn.Sequential(
        nn.Identity() if size == spec.size else Resize(spec.size, size),
        Standardise(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"]),
        backbone,
    )
    features = getattr(backbone, "head_hidden_size", None) or backbone.num_features
    return ClassifierModel(body, quiet_head(features, classes))


def adapt_size(backbone: Any, size: tuple[int, int]) -> tuple[int, int]:
    """Bring the backbone as near to `size` as it can go, and return the size that it takes."""
    embedding = getattr(backbone, "patch_embed", None)
    if isinstance(backbone, VisionTransformer | Eva) and isinstance(embedding, PatchEmbed):
        sides = zip(size, embedding.patch_size, strict=True)
        height, width = (math.ceil(side / patch) * patch for side, patch in sides)
        # Positions are resampled once here. In each pass, it has no deterministic CUDA backward.
        backbone.set_input_size(img_size=(height, width))
        return height, width
    if backbone.pretrained_cfg.get("fixed_input_size"):
        _, height, width = backbone.pretrained_cfg["input_size"]
        return height, width
    return size


def rehearse(name: str, spec: ImageSpec, weights: Path | bool) -> None:
    """Raise `InputError` unless the model loads and runs on images of this spec."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        model = timm_network(name, spec, 2, weights).eval()
        try:
            model(torch.zeros(1, *spec.shape))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"timm: '{name}' cannot run on images of {spec.height} × {spec.width} "
                f"({first_line(error)}). Set a larger data.size, or choose another model."
            ) from error


def is_batch_norm_cnn(model: nn.Module) -> bool:
    """Such a net bears a high learning rate, which erases what a ViT or a ConvNeXt has learnt."""

    def has(kind: type[nn.Module]) -> bool:
        return any(isinstance(layer, kind) for layer in model.modules())

    return has(nn.BatchNorm2d) and not has(nn.LayerNorm)
