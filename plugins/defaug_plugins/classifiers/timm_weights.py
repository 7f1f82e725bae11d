"""Finds a timm model and its weights. A fault is an `InputError`, never random weights."""

from importlib import import_module
from pathlib import Path
from typing import Any

import timm
from timm import models

from defaug import InputError, suggest
from defaug_plugins.pretrained import first_line, published_model, read_weights, timm_config


def create_backbone(name: str, weights: Path | bool) -> Any:
    """The model without a classifier, with a file's weights, the published ones, or none."""
    config = timm_config(name, "timm", lambda known: _hint(name, known))
    if weights is True:
        if not config.has_weights:
            raise InputError(
                f"timm: '{name}' has no published weights. Give `weights`, or set "
                "`pretrained: false`."
            )
        remedy = "Check the network, or name a local file with `weights`."
        return published_model(name, config, "timm", remedy, num_classes=0)
    backbone = timm.create_model(name, num_classes=0)
    if weights:
        _load(backbone, name, weights)
    return backbone


def stages_of(cnn: Any, strides: tuple[int, ...], key: str) -> tuple[list[int], list[int]]:
    """The indices and widths of a CNN's feature maps at some strides."""
    stages = {s["reduction"]: (i, s["num_chs"]) for i, s in enumerate(cnn.feature_info)}
    if not set(strides) <= stages.keys() or not hasattr(cnn, "forward_intermediates"):
        raise InputError(f"{key} is not a CNN with strides {', '.join(map(str, strides))}.")
    return [stages[stride][0] for stride in strides], [stages[stride][1] for stride in strides]


def _hint(name: str, known: set[str]) -> str:
    hint = suggest(name, known)
    # If nothing is near, there are too many names to list.
    return hint if len(hint) <= 200 else "timm.list_models() gives the names."


def _load(backbone: Any, name: str, path: Path) -> None:
    """timm's own loader lets missing tensors pass whenever the classifier is replaced."""
    state = read_weights(path, "timm")
    family = import_module(models.model_entrypoint(name.partition(".")[0]).__module__)
    misfit = f"timm: {path} does not hold weights for '{name}'"
    if state.keys() != backbone.state_dict().keys() and hasattr(family, "checkpoint_filter_fn"):
        try:
            state = family.checkpoint_filter_fn(state, backbone)  # renames its authors' keys
        except Exception as error:
            raise InputError(f"{misfit} ({first_line(error)}).") from error

    wanted = backbone.state_dict()
    heads = backbone.pretrained_cfg.get("classifier") or ()
    spare = {head.partition(".")[0] for head in ([heads] if isinstance(heads, str) else heads)}
    spare.add("AuxLogits")
    faults = [
        *(f"lacks {key}" for key in wanted if key not in state and "num_batches" not in key),
        *(f"adds {key}" for key in state if key not in wanted and key.split(".")[0] not in spare),
        *(
            f"has {key} as {tuple(state[key].shape)}, not {tuple(value.shape)}"
            for key, value in wanted.items()
            if key in state and state[key].shape != value.shape
        ),
    ]
    if faults:
        raise InputError(f"{misfit}: it {faults[0]} (mismatched tensors: {len(faults)}).")
    backbone.load_state_dict(state, strict=False)
