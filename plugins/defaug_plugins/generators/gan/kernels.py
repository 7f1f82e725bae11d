"""Quicker forms of two operations, swapped in while any GAN's networks train."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class QuickKernels(TorchFunctionMode):
    """`twice` says that the pass will be differentiated twice, for a penalty."""

    def __init__(self, twice: bool, compiled: bool) -> None:
        super().__init__()
        norm = _norm_in_steps if compiled else _norm_by_groups
        self._forms: dict[object, Callable[..., Tensor]] = {
            functional.instance_norm: partial(_instance_norm, norm)
        }
        if twice:
            self._forms[functional.conv2d] = _convolution

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._forms.get(func, func)(*args, **kwargs or {})


def _convolution(*arguments: Any, **named: Any) -> Tensor:
    """torch's own second derivative convolves with a kernel as large as the map, which is slow."""
    # Only as `nn.Conv2d` calls it, with the padding in numbers.
    if len(arguments) < 7 or not all(isinstance(pair, tuple) for pair in arguments[3:6]):
        return functional.conv2d(*arguments, **named)
    maps, weight, bias, *geometry = arguments
    result = functional.conv2d(maps.detach(), weight, bias, *geometry)
    joined: Tensor = _InputGradient.apply(result, maps, weight, geometry)
    return joined


class _InputGradient(torch.autograd.Function):
    """Gives a convolution's input its gradient, as a transposed convolution."""

    @staticmethod
    def forward(ctx: Any, result: Tensor, maps: Tensor, weight: Tensor, geometry: Any) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.geometry, ctx.size, ctx.dtype = geometry, maps.shape[2:], maps.dtype
        return result.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight,) = ctx.saved_tensors
        stride, padding, dilation, groups = ctx.geometry
        sides = zip(ctx.size, weight.shape[2:], stride, padding, dilation, strict=True)
        surplus = [(side + 2 * p - d * (k - 1) - 1) % s for side, k, s, p, d in sides]
        spread = functional.conv_transpose2d(
            gradient, weight.to(gradient.dtype), None, stride, padding, surplus, groups, dilation
        )
        return gradient, spread.to(ctx.dtype), None, None


def _instance_norm(form: Callable[..., Tensor], maps: Tensor, **options: Any) -> Tensor:
    """torch's own copies the maps out of the channels-last layout, and back."""
    if options["running_mean"] is not None or options["bias"] is None:
        return functional.instance_norm(maps, **options)
    return form(maps, options["weight"], options["bias"], options["eps"])


def _norm_by_groups(maps: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return functional.group_norm(maps, len(weight), weight, bias, eps)


def _norm_in_steps(maps: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """Many passes, which a compiler fuses."""
    exact = maps.float()
    centred = exact - exact.mean((2, 3), keepdim=True)
    scale = (centred.square().mean((2, 3), keepdim=True) + eps).rsqrt() * weight[:, None, None]
    return torch.addcmul(bias[:, None, None], centred, scale).to(maps.dtype)
