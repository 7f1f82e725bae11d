"""Outside weights, for classifiers and metrics. A fault is an `InputError`, never random weights.

This imports torch, so plugins import it only when they build. `key` is what an error begins with.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import timm
import torch
from safetensors.torch import load_file
from timm.models import PretrainedCfg
from torch import Tensor

from defaug import InputError

HUB_FILE = "model.safetensors"
HUB_SECONDS = 10


def timm_config(name: str, key: str, hint: Callable[[set[str]], str]) -> PretrainedCfg:
    """A timm model's settings. For an unknown name, `hint` advises from the known ones."""
    known = {*timm.list_models(), *timm.list_models(include_tags=True)}
    if name not in known:
        raise InputError(f"{key}: timm has no model '{name}'. {hint(known)}")
    return timm.get_pretrained_cfg(name) or PretrainedCfg()


def published_model(name: str, config: PretrainedCfg, key: str, remedy: str, **options: Any) -> Any:
    """A timm model with its published weights. `remedy` is the advice if they can't be fetched."""
    overlay: dict[str, Any] = {}
    try:
        if (hub_id := config.hf_hub_id or "").startswith("timm/") and not config.hf_hub_filename:
            overlay = {"file": hub_file(hub_id), "custom_load": False}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # each HTTP client and file format has its own errors
        if overlay:
            remedy = f"Delete {Path(overlay['file']).resolve()} to download them again."
        raise InputError(
            f"{key}: could not get the weights of '{name}' ({first_line(error)}). {remedy}"
        ) from error


def hub_file(repository: str) -> str:
    """The cached file if there is one, so that later runs need no network."""
    if isinstance(cached := hub.try_to_load_from_cache(repository, HUB_FILE), str):
        return cached
    # A download retries for a long time when there is no network. This asks once.
    hub.get_hf_file_metadata(hub.hf_hub_url(repository, HUB_FILE), timeout=HUB_SECONDS)
    return str(hub.hf_hub_download(repository, HUB_FILE))


def read_weights(path: Path, key: str) -> dict[str, Tensor]:
    """The named tensors of a safetensors or PyTorch file, without running anything in it."""
    if not path.is_file():
        raise InputError(f"{key}: there is no weights file at {path}.")
    try:
        with path.open("rb") as file:
            # Told by content, since files in a hub's cache have no suffix.
            is_safetensors = file.read(9)[8:] == b"{"
        state: Any = (
            load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        )
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{key}: {path} is not a file of plain tensors, and loading anything else could run "
            "code. Save the model's state dict alone."
        ) from error
    except Exception as error:  # a damaged file raises any of a dozen types
        raise InputError(
            f"{key}: {path} is damaged or only partly copied ({first_line(error)})."
        ) from error
    for wrapper in ("state_dict", "model"):  # where training scripts put it
        if isinstance(state, dict) and isinstance(state.get(wrapper), dict):
            state = state[wrapper]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{key}: {path} does not hold a state dict.")
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{key}: {path} holds weights that are not finite.")
    return {str(name).removeprefix("module."): value.detach() for name, value in state.items()}


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
