"""Keep measurements in full precision, whatever the run trains in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def fp32(device: torch.device) -> Iterator[None]:
    """No gradients, no autocast, and none of the TF32 that CUDA convolutions use by default."""
    with (
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        yield
