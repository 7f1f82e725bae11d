"""Quicker forms of three operations, swapped in while any GAN's networks train."""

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
        self._forms: dict[object, Callable[..., Tensor]] = {
            functional.instance_norm: partial(_instance_norm, compiled),
            Tensor.div: _divide,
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


def _instance_norm(compiled: bool, maps: Tensor, **options: Any) -> Tensor:
    """torch's own copies the maps out of the channels-last layout, and back."""
    if options["running_mean"] is not None or options["bias"] is None:
        return functional.instance_norm(maps, **options)
    values = maps.float() if compiled else maps  # a compiler needs fp32 to sum, and fuses the cast
    # Sums, since the gradient of a mean is written out in full, in the wrong layout.
    cells = maps.shape[2] * maps.shape[3]
    centred = values + values.sum((2, 3), keepdim=True) / -cells
    variance = (centred * centred).sum((2, 3), keepdim=True).float() / cells
    scale = (variance + options["eps"]).rsqrt() * options["weight"][:, None, None]
    shift = options["bias"][:, None, None]
    normed: Tensor = centred * scale.to(values.dtype) + shift.to(values.dtype)
    return normed.to(maps.dtype)


def _divide(above: Any, below: Any, **options: Any) -> Tensor:
    """Spectral norm divides a whole weight by one number. A product's gradient is cheaper."""
    if isinstance(below, Tensor) and not below.dim() and not options:
        return torch.mul(above, below.reciprocal())
    return torch.div(above, below, **options)
