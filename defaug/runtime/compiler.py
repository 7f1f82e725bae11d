"""Compile a function that takes gradients, even second ones, which `torch.compile` cannot.

Tracing records the backward passes as ordinary operations. The result is one flat graph, which
Inductor fuses. Inductor keeps its binaries on disk for later runs.
"""

import os
import shutil
import warnings
from collections.abc import Callable, Hashable
from importlib.util import find_spec
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from defaug.runtime.progress import say

Function = Callable[..., list[Tensor]]

_GRAPHS: LRUCache[Hashable, Function | None] = LRUCache(16)


def has_compiler(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(find_spec("triton")) and torch.cuda.get_device_capability(device)[0] >= 7
    usual = "cl" if os.name == "nt" else "g++"
    return device.type == "cpu" and bool(shutil.which(os.environ.get("CXX", usual)))


class _Call(nn.Module):
    def __init__(self, function: Function, module: nn.Module) -> None:
        super().__init__()
        self.function, self.module = function, module

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        return self.function(*inputs)


def compiled(function: Function, module: nn.Module, key: Hashable) -> Function:
    call = _Call(function, module)
    state = dict(call.named_parameters()) | dict(call.named_buffers())

    def flat(*tensors: Tensor) -> list[Tensor]:
        own = dict(zip(state, tensors, strict=False))
        outputs: list[Tensor] = torch.func.functional_call(call, own, tensors[len(state) :])
        return outputs

    def run(*inputs: Tensor) -> list[Tensor]:
        tensors = [*state.values(), *inputs]
        form = key, *((t.shape, t.stride(), t.dtype, t.device) for t in tensors)
        if form not in _GRAPHS:
            _GRAPHS[form] = _build(flat, tensors)
        if (graph := _GRAPHS[form]) is None:
            return function(*inputs)
        with torch.no_grad():
            return list(graph(*tensors))

    return run


def _build(flat: Function, tensors: list[Tensor]) -> Function | None:
    from torch._inductor import compile as inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    say("Compiling a training step. Later fits of the same networks reuse it.")
    # The same random draws as without compiling, and on a GPU no kernel chosen by a timing.
    options = {"fallback_random": True} | ({"deterministic": True} if tensors[0].is_cuda else {})
    try:
        # Tracing runs on stand-ins, so it changes no weight and draws no random number.
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            traced = make_fx(flat, tracing_mode="fake")(*tensors)
            traced.graph.eliminate_dead_code()
            traced.recompile()
            with torch.no_grad():
                graph: Any = inductor(traced, [t.detach() for t in tensors], options)
    except Exception as error:  # a toolchain, or a plugin's network, can fail in any way
        cause = str(error).strip().partition("\n")[0]
        say(f"It could not be compiled, so it runs as it is: {cause}")
        return None
    return graph  # type: ignore[no-any-return]
