"""Nested training state in one safetensors file, so that nothing is pickled."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor


def save_state(state: object, path: Path) -> None:
    tensors: dict[str, Tensor] = {}

    def describe(value: object) -> object:
        if isinstance(value, Tensor):
            tensors[name := str(len(tensors))] = value.to(
                "cpu", copy=True, memory_format=torch.contiguous_format
            )
            return {"tensor": name}
        if isinstance(value, dict):  # as pairs, since an optimiser's keys are integers
            return {"pairs": [[key, describe(item)] for key, item in value.items()]}
        return [describe(item) for item in value] if isinstance(value, list | tuple) else value

    structure = json.dumps(describe(state))
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_bytes(save(tensors, {"structure": structure}))  # a full disk is an OSError
    with unfinished.open("r+b") as file:
        os.fsync(file)  # or a power cut could leave the new name on unwritten blocks
    unfinished.replace(path)


def load_state(path: Path) -> Any:
    with safe_open(path, "pt") as file:

        def restore(value: Any) -> Any:
            if not isinstance(value, dict):
                return [restore(item) for item in value] if isinstance(value, list) else value
            if "tensor" in value:
                return file.get_tensor(value["tensor"]).clone()
            return {key: restore(item) for key, item in value["pairs"]}

        return restore(json.loads(file.metadata()["structure"]))


def is_finite(value: object) -> bool:
    """Whether every tensor in a nested state is free of NaN and infinity."""
    if isinstance(value, Tensor):
        return bool(value.sum().isfinite())
    if isinstance(value, dict):
        return all(map(is_finite, value.values()))
    return all(map(is_finite, value)) if isinstance(value, list | tuple) else True
