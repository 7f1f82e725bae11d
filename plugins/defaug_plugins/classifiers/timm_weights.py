"""Finds a timm model and its weights. A fault is an `InputError`, never random weights."""

import pickle
from importlib import import_module
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import timm
import torch
from safetensors.torch import load_file
from timm import models
from torch import Tensor

from defaug import InputError, suggest

HUB_FILE = "model.safetensors"
HUB_SECONDS = 10


def create_backbone(name: str, weights: Path | bool) -> Any:
    """The model without a classifier, with a file's weights, the published ones, or none."""
    config = _config(name)
    if weights is True:
        return _published(name, config)
    backbone = timm.create_model(name, num_classes=0)
    if weights:
        _load(backbone, name, weights)
    return backbone


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _config(name: str) -> Any:
    known = {*timm.list_models(), *timm.list_models(include_tags=True)}
    if name not in known:
        hint = suggest(name, known)
        if len(hint) > 200:  # nothing is near, and there are too many names to list
            hint = "timm.list_models() gives the names."
        raise InputError(f"timm: there is no model '{name}'. {hint}")
    return models.get_pretrained_cfg(name)


def _published(name: str, config: Any) -> Any:
    if config is None or not config.has_weights:
        raise InputError(
            f"timm: '{name}' has no published weights. Give `weights`, or set `pretrained: false`."
        )
    overlay: dict[str, Any] = {}
    try:
        if (config.hf_hub_id or "").startswith("timm/") and not config.hf_hub_filename:
            overlay = {"file": _download(config.hf_hub_id), "custom_load": False}
        return timm.create_model(
            name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay
        )
    except Exception as error:  # each HTTP client and file format has its own errors
        remedy = "Check the network, or name a local file with `weights`."
        if overlay:
            remedy = f"Delete {Path(overlay['file']).resolve()} to download them again."
        raise InputError(
            f"timm: could not get the weights of '{name}' ({first_line(error)}). {remedy}"
        ) from error


def _download(repository: str) -> str:
    """The cached file if there is one, so that later runs need no network."""
    if isinstance(cached := hub.try_to_load_from_cache(repository, HUB_FILE), str):
        return cached
    # A download retries for a long time when there is no network. This asks once.
    hub.get_hf_file_metadata(hub.hf_hub_url(repository, HUB_FILE), timeout=HUB_SECONDS)
    return str(hub.hf_hub_download(repository, HUB_FILE))


def _load(backbone: Any, name: str, path: Path) -> None:
    """timm's own loader lets missing tensors pass whenever the classifier is replaced."""
    state = _read(path)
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


def _read(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"timm: there is no weights file at {path}.")
    try:
        with path.open("rb") as file:
            # Told by content, since files in a hub's cache have no suffix.
            is_safetensors = file.read(9)[8:] == b"{"
        state: Any = (
            load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        )
    except pickle.UnpicklingError as error:
        raise InputError(
            f"timm: {path} is not a file of plain tensors, and loading anything else could run "
            "code. Save the model's state dict alone."
        ) from error
    except Exception as error:
        raise InputError(
            f"timm: {path} is damaged or only partly copied ({first_line(error)})."
        ) from error
    for key in ("state_dict", "model"):  # where training scripts put it
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"timm: {path} does not hold a state dict.")
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"timm: {path} holds weights that are not finite.")
    return {str(key).removeprefix("module."): value for key, value in state.items()}
