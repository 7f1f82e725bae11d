"""The networks that turn pixels into features and logits."""

import io
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import PretrainedCfg
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch_fidelity import FeatureExtractorInceptionV3

from defaug import ClassifierModel, InputError, suggest
from defaug_plugins.metrics.feature_metrics import OWN_FEATURES
from defaug_plugins.metrics.weights import NO_DOWNLOAD, inception_file
from defaug_plugins.pretrained import published_model, read_weights, timm_config


class Network(nn.Module):
    """Maps grey or colour pixels in [0, 1] to (features, logits)."""

    has_logits = True
    batch_size: int | None = None
    """Set by a network that enlarges its input, where the working size is no guide to memory."""


class Own(Network):
    def __init__(self, model: ClassifierModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.model.body(pixels)
        return features.flatten(1), self.model.head(features)


class Inception(Network):
    batch_size = 8

    def __init__(self, weights: Path) -> None:
        super().__init__()
        # torch-fidelity unpickles whatever it is given, so it gets only what we saved ourselves.
        tensors = io.BytesIO()
        torch.save(read_weights(weights, "weights"), tensors)
        tensors.seek(0)
        try:
            self.model = FeatureExtractorInceptionV3(
                "inception-v3-compat", ["2048", "logits_unbiased"], tensors
            )
        except RuntimeError as error:
            raise InputError(
                f"weights: {weights} is not for torch-fidelity's Inception (torchvision's "
                "differs). Use its weights-inception-2015-12-05 file, or set `features` to the "
                "timm model that this file is for."
            ) from error

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features, logits = self.model((pixels * 255).round().byte().expand(-1, 3, -1, -1))
        return features, logits


class Timm(Network):
    def __init__(self, name: str, weights: Path | None) -> None:
        super().__init__()
        self.model = _create_timm(name, weights)
        config = self.model.pretrained_cfg
        self.size = tuple(config["input_size"][1:])
        self.mean = nn.Buffer(torch.tensor(config["mean"]).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(config["std"]).view(-1, 1, 1))
        # A CLIP tower's head projects into an embedding: its outputs are not classes.
        self.has_logits = self.model.num_classes > 1 and not _is_embedding(config)
        self.batch_size = max(1, (1 << 20) // (self.size[0] * self.size[1]))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        resized = interpolate(pixels, self.size, mode="bilinear", antialias=True)
        maps = self.model.forward_features((resized - self.mean) / self.std)  # grey broadcasts
        features = self.model.forward_head(maps, pre_logits=True)
        return features.flatten(1), self.model.forward_head(maps)


def load_network(name: str, weights: Path | None) -> Network:
    """Inception or a timm model, with its weights, or an `InputError`."""
    with torch.random.fork_rng([]):  # building one draws initial weights
        if name == "inception":
            return Inception(weights or inception_file())
        return Timm(name, weights)


def _is_embedding(config: dict[str, Any]) -> bool:
    name = f"{config['architecture']}.{config.get('tag')}"
    return "clip" in name and "ft_in" not in name


def _create_timm(name: str, weights: Path | None) -> Any:
    def hint(known: set[str]) -> str:
        return suggest(name, ["inception", *OWN_FEATURES, *get_close_matches(name.lower(), known)])

    config = timm_config(name, "features", hint)
    if weights:
        return _from_file(name, config, weights)
    return published_model(name, config, "features", NO_DOWNLOAD)


def _from_file(name: str, config: PretrainedCfg, weights: Path) -> Any:
    state = read_weights(weights, "weights")
    mismatch = f"weights: {weights} is not for '{name}'. Set `features` to its model's name."
    if not state:  # timm would take this for no file, and download
        raise InputError(mismatch)
    # The head follows the file, which may be fine-tuned or have none. Otherwise timm drops it.
    heads = config.classifier or ""
    head = state.get(f"{heads if isinstance(heads, str) else heads[0]}.weight", ())
    overlay = {"state_dict": state, "num_classes": len(head), "label_offset": 0}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
    except (RuntimeError, KeyError, ValueError, AssertionError) as error:
        raise InputError(mismatch) from error
