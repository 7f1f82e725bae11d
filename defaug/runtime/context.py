"""What the core lends a plugin while it works."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from defaug.errors import TrainingError
from defaug.hashing import derive_seed
from defaug.runtime.checkpoint import is_finite, load_state, save_state
from defaug.runtime.device import Runtime
from defaug.runtime.progress import progress, track

T = TypeVar("T")
State = Mapping[str, nn.Module | Optimizer]

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 30.0
STEPS_PER_CHECK = 25
ROLLBACKS = 3


class Context:
    """The device, seeded steps, checkpoints, curves and progress of one piece of work."""

    def __init__(
        self,
        runtime: Runtime | None = None,
        seed: int = 0,
        label: str = "",
        folder: Path | None = None,
    ) -> None:
        self.runtime = runtime or Runtime.choose()
        self.device = self.runtime.device
        self.seed = seed
        self.label = label
        self.folder = folder
        """Where a fit's checkpoints and pictures go. Without one, neither is kept."""
        self.curves: dict[str, list[tuple[int, float | None]]] = {}
        self._logged: dict[str, list[Tensor]] = defaultdict(list)
        self._done = 0

    def autocast(self) -> AbstractContextManager[object]:
        """Run forward passes in the run's precision."""
        return self.runtime.autocast()

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        """Iterate with a progress bar."""
        return track(items, label, total)

    def log(self, **values: Tensor) -> None:
        """Note a step's losses. They are averaged into curves, without waiting for the device."""
        for name, value in values.items():
            self._logged[name].append(value.detach())

    def record(self, **values: Tensor | float) -> None:
        """Put one point on each named curve, at the current step."""
        for name, value in values.items():
            number = float(value)
            point = (self._done, number if math.isfinite(number) else None)
            self.curves.setdefault(name, []).append(point)

    def picture(self, pixels: Tensor) -> None:
        """Keep a row of images from the current step, to show how the fit progressed."""
        from defaug.data.pictures import grid, write_png

        if self.folder:
            write_png(self.folder / f"step-{self._done:08}.png", grid(pixels, len(pixels)))

    def steps(self, total: int, state: State) -> Iterator[int]:
        """Count a fit's steps, once in each fit. `state` holds everything that the steps change.

        Each step is seeded afresh, so a fit that resumes from its checkpoint equals an unbroken
        one. A non-finite loss or weight sends the fit back to its last sound state, with other
        random draws.
        """
        checkpoint = self.folder / CHECKPOINT if self.folder else None
        step, rollbacks = 0, 0
        if checkpoint and checkpoint.exists():
            saved = load_state(checkpoint)
            step, rollbacks = self._restore(saved, state), saved["rollbacks"]
        sound = self._snapshot(step, state)
        due = time.monotonic() + CHECKPOINT_SECONDS
        with progress(self.label, total) as report:
            while step < total:
                self.runtime.reseed(derive_seed(self.seed, step, rollbacks))
                self._done = step + 1
                yield step
                step += 1
                report(step)
                if step % STEPS_PER_CHECK and step < total:
                    continue
                if self._flush() and is_finite([part.state_dict() for part in state.values()]):
                    sound.clear()  # frees the old copy before the new one is made
                    sound = self._snapshot(step, state) if step < total else {}
                elif (rollbacks := rollbacks + 1) <= ROLLBACKS:
                    step = self._restore(copy.deepcopy(sound), state)
                else:
                    raise TrainingError(
                        f"{self.label}: the loss was still not finite by step {step} after "
                        f"{ROLLBACKS} rollbacks. Lower its learning rate, or set precision=fp32."
                    )
                if checkpoint and step < total and time.monotonic() >= due:
                    save_state(sound | {"rollbacks": rollbacks}, checkpoint)
                    due = time.monotonic() + CHECKPOINT_SECONDS

    def _flush(self) -> bool:
        means = {name: torch.stack(values).float().mean() for name, values in self._logged.items()}
        self._logged.clear()
        self.record(**means)
        return is_finite(means)

    def _snapshot(self, step: int, state: State) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in state.items()}
        curves = {name: list(points) for name, points in self.curves.items()}
        return {"step": step, "curves": curves, "parts": copy.deepcopy(parts)}

    def _restore(self, saved: dict[str, Any], state: State) -> int:
        for name, part in state.items():
            part.load_state_dict(saved["parts"][name])
            if isinstance(part, Optimizer):
                _match_layouts(part)
        self.curves = saved["curves"]
        return int(saved["step"])


def _match_layouts(optimizer: Optimizer) -> None:
    """Fused optimisers walk raw memory, so each moment must be laid out like its parameter."""
    for parameter, moments in optimizer.state.items():
        for name, value in moments.items():
            if isinstance(value, Tensor) and value.dim() and value.shape == parameter.shape:
                moments[name] = torch.empty_like(parameter).copy_(value)
