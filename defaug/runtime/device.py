"""The one place that knows about devices, precision and compiling."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from defaug.errors import InputError, TrainingError
from defaug.runtime import team
from defaug.runtime.compiler import Function, compiled, has_compiler

HOST_BUDGET = 256 << 20


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bf16: bool = False
    compiles: bool = False
    """Whether a long fit may compile its step."""
    processes: int = 1
    """How many processes share the current fit, under `torchrun`."""

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", compile: bool = True) -> Runtime:
        """Follow a fixed rule on the hardware, never a timing, so that a run repeats."""
        available = ["cpu"]
        if torch.backends.mps.is_available():
            available.append("mps")
        if torch.cuda.is_available():
            available += [*(f"cuda:{i}" for i in range(torch.cuda.device_count())), "cuda"]
        if device == "auto":
            device = available[-1]
        if device not in available:
            raise InputError(
                f"device: this machine has no '{device}', only {', '.join(available)}."
            )
        chosen = torch.device(device)
        bf16 = _has_bf16(chosen) if precision == "auto" else precision == "bf16"
        return cls(chosen, bf16, compile and has_compiler(chosen))

    def __str__(self) -> str:
        shared = f", {self.processes} processes" if self.processes > 1 else ""
        return f"{self.device.type}, {'bf16' if self.bf16 else 'fp32'}{shared}"

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def compiled(self, function: Function, module: nn.Module, key: Hashable) -> Function:
        """A faster `function` from tensors to a list of tensors. Its first call takes a minute.

        It may take gradients, and use no other tensors than its inputs and `module`'s. Functions
        with equal keys must compute alike, since they share the compiled code.
        """
        return compiled(function, module, (key, self.bf16)) if self.compiles else function

    @property
    def rank(self) -> int:
        return torch.distributed.get_rank() if self.processes > 1 else 0

    def average(self, gradients: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes that share the fit."""
        if self.processes > 1:
            team.average(gradients)

    def arrange(self, module: nn.Module) -> None:
        """Move a module to the device, in the memory layout that is fastest there."""
        module.to(self.device)
        if self.device.type != "mps":
            module.to(memory_format=torch.channels_last)

    def synchronise(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)

    def reseed(self, seed: int) -> None:
        # torch.manual_seed also queues a call for every absent backend, which is slow.
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.manual_seed(seed)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Run with repeatable randomness, and leave the caller's as it was."""
        devices = [] if self.device.type == "cpu" else [self.device]
        with (
            torch.random.fork_rng(devices, device_type=self.device.type if devices else "cuda"),
            torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
        ):
            self.reseed(seed)
            yield


def _has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def resident_budget(device: torch.device) -> int:
    """How many bytes of images may stay on a device."""
    if device.type == "cuda":
        return min(torch.cuda.mem_get_info(device)[0] // 4, 2 << 30)
    return HOST_BUDGET


@contextmanager
def naming_what_to_lower(work: str, *options: str) -> Iterator[None]:
    """Turn running out of memory into advice."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an error type of its own. The CPU and MPS allocators say it in words.
        said = any(words in str(error) for words in ("out of memory", "DefaultCPUAllocator"))
        if not said and not isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise
        keys = " or ".join([*(f"its {option}" for option in options), "data.size"])
        raise TrainingError(f"{work}: ran out of memory. Lower {keys}.") from error
