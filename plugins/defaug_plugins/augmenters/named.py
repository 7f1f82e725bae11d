"""Kornia augmentations that a recipe names."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import kornia.augmentation as K
import torch
from torch import Tensor

from defaug import Batch, ImageSpec, InputError, suggest

Entry = Mapping[str, Any]
"""A class's name under `use`, and its keyword arguments."""

USABLE: dict[str, Any] = {
    name: value
    for name, value in vars(K).items()
    if inspect.isclass(value)
    and issubclass(value, K.AugmentationBase2D)
    and "Base" not in name
    and name != "RandomDissolving"  # it downloads a diffusion model
}


class NamedAugmentation:
    """Applies one entry to a batch. Masks follow whatever moves or erases pixels."""

    def __init__(self, entry: Entry) -> None:
        name = entry["use"]
        arguments = {key: _tuples(value) for key, value in entry.items() if key != "use"}
        known = _parameters(name)
        for key in arguments:
            if key not in known:
                raise _refusal(name, f"has no argument '{key}'. {suggest(key, known)}")
        try:
            self.module = USABLE[name](**arguments)
        except Exception as error:  # Kornia raises many types, the bare one included
            raise _refusal(name, f"rejects its arguments: {error}") from error
        photometric = isinstance(self.module, K.IntensityAugmentationBase2D)
        self.changes_masks = not photometric or isinstance(self.module, K.RandomErasing)

    def __call__(self, batch: Batch) -> Batch:
        drawn = self.module.forward_parameters(batch.pixels.shape)

        def apply(planes: Tensor) -> Tensor:
            result: Tensor = self.module(planes.clone(), params=drawn)  # some work in place
            return result

        # Kornia's own mask path samples the nearest pixel, which drops small defects.
        new = (
            batch.moved(apply) if self.changes_masks else replace(batch, pixels=apply(batch.pixels))
        )
        return replace(new, pixels=new.pixels.clamp(0, 1))


def rehearse(entry: Entry, spec: ImageSpec) -> None:
    """Raise `InputError` unless the entry works on images of this spec."""
    name = entry["use"]
    NamedAugmentation(entry)
    # With a low `p`, a fault would show only in the middle of training.
    certain = NamedAugmentation({**entry, "p": 1.0} if "p" in _parameters(name) else entry)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        batch = Batch(torch.rand(4, *spec.shape), torch.zeros(4), torch.ones(4, 1, *spec.size))
        try:
            pixels = certain(batch).pixels
        except Exception as error:
            images = f"{spec.channels}-channel images of {spec.height} × {spec.width}"
            raise _refusal(name, f"cannot run on {images}: {error}") from error
    if pixels.shape != batch.pixels.shape:
        raise _refusal(name, f"changes the size from {spec.shape} to {tuple(pixels.shape[1:])}.")
    if pixels.isnan().any():
        raise _refusal(name, "gives pixels that are not numbers with these arguments.")


def _parameters(name: str) -> list[str]:
    if name in USABLE:
        return list(inspect.signature(USABLE[name]).parameters)
    found = vars(K).get(name)
    if not inspect.isclass(found):
        raise _refusal(name, f"does not exist. {suggest(name, USABLE)}")
    if issubclass(found, K.MixAugmentationBaseV2):
        raise _refusal(name, "is a mixing augmentation, which could mix labels.")
    raise _refusal(name, "is not a self-contained 2D augmentation.")


def _tuples(value: Any) -> Any:
    """YAML has only lists, where Kornia often demands tuples."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _refusal(name: str, reason: str) -> InputError:
    return InputError(f"classical: Kornia's '{name}' {' '.join(reason.split())}")
