"""The processes that `torchrun` starts. The first runs the command, and the others help it fit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any

import cloudpickle
import torch
from torch import Tensor, distributed

from defaug.runtime.progress import console

# The helpers wait through all of the first process's other work.
PATIENCE = timedelta(days=30)
_joined = False


def size() -> int:
    """1 unless `joined` made the team: a caller's own process group has no helpers in it."""
    return distributed.get_world_size() if _joined else 1


@contextmanager
def joined() -> Iterator[None]:
    """Only the first process enters. The others do what it `orders`, and exit when it leaves."""
    global _joined
    backend = "gloo"
    if torch.cuda.is_available() and distributed.is_nccl_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        # NCCL refuses two processes on one GPU.
        if int(os.environ["LOCAL_WORLD_SIZE"]) <= torch.cuda.device_count():
            backend = "cpu:gloo,cuda:nccl"
    # Optimisers import this. Done later, it keeps the group's threads alive to abort the exit.
    import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=PATIENCE)
    _joined = True
    if distributed.get_rank():
        console.quiet = True
        while work := cloudpickle.loads(from_first(None)):
            work()
        distributed.destroy_process_group()
        raise SystemExit(0)
    yield  # after an error, torchrun stops the helpers
    order(None)
    distributed.destroy_process_group()


def order(work: Callable[[], object] | None) -> None:
    from_first(cloudpickle.dumps(work))


def from_first(value: Any) -> Any:
    distributed.broadcast_object_list(box := [value], src=0)
    return box[0]


def anywhere(flag: bool) -> bool:
    """Whether any process says so."""
    distributed.all_reduce(votes := torch.tensor(int(flag)))
    return bool(votes)


def average(tensors: Sequence[Tensor]) -> None:
    """Give each tensor its mean over the processes, with one exchange for all."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    flat = flat.cpu() if flat.is_mps else flat  # which gloo cannot reach
    distributed.all_reduce(flat)
    means = flat.div_(distributed.get_world_size()).split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))
