"""timm architectures small enough for their weights to be kept in git.

The stored runs in `fixtures` name them, so they must never change.
"""

from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from timm.models.resnet import BasicBlock, ResNet
from timm.models.vision_transformer import VisionTransformer

_COLOURS = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
default_cfgs = generate_default_cfgs(
    {
        "pinned_vit": {"input_size": (3, 70, 70), "classifier": "head", **_COLOURS},
        "pinned_resnet": {"input_size": (3, 64, 64), "classifier": "fc", **_COLOURS},
    }
)


@register_model
def pinned_vit(pretrained=False, **options):
    """Like DINOv2, it has 14 px patches and layer scales, and three depths to read from."""
    shape = {"img_size": 70, "patch_size": 14, "embed_dim": 8, "depth": 4, "num_heads": 2}
    return build_model_with_cfg(
        VisionTransformer, "pinned_vit", pretrained, init_values=1.0, **shape | options
    )


@register_model
def pinned_resnet(pretrained=False, **options):
    shape = {"layers": (1, 1, 1, 1), "channels": (4, 8, 8, 8), "stem_width": 4, "stem_type": "deep"}
    return build_model_with_cfg(
        ResNet, "pinned_resnet", pretrained, block=BasicBlock, **shape | options
    )


VIT, CNN = pinned_vit.__name__, pinned_resnet.__name__
