"""What the core lends a plugin while it works."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.optim import Optimizer

from defaug.errors import TrainingError
from defaug.hashing import derive_seed
from defaug.pictures import grid, write_png
from defaug.runtime import team
from defaug.runtime.cache import CHECKPOINT, remembered
from defaug.runtime.checkpoint import is_finite, load_state, save_state
from defaug.runtime.device import Runtime
from defaug.runtime.progress import progress, track

T = TypeVar("T")
State = Mapping[str, nn.Module | Optimizer]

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
        minutes: float | None = None,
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
        self._budget = 60 * minutes if minutes else math.inf
        self._shares = Fraction(0), Fraction(0)
        self.earlier_seconds = 0.0
        """The time that a resumed fit had already taken."""
        self.stopped: tuple[int, int] | None = None
        """The steps done and the steps planned, if the time budget ended the fit."""

    def autocast(self) -> AbstractContextManager[object]:
        """Run forward passes in the run's precision."""
        return self.runtime.autocast()

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        """Iterate with a progress bar."""
        return track(items, label, total)

    def remembered(self, key: object, compute: Callable[[], Tensor]) -> Tensor:
        """A tensor that is kept on disk for later fits, such as one photo's frozen features.

        `key` is made of numbers and text, and must name everything that the tensor depends on.
        """
        content = remembered("features", key, lambda: save({"": compute().cpu().contiguous()}))
        return load(content)[""]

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
        if self.folder:
            write_png(self.folder / f"step-{self._done:08}.png", grid(pixels, len(pixels)))

    def milestone(self, count: int = 1) -> bool:
        """Whether this step ends one of `count` equal parts of the fit. The last always does."""
        before, after = self._shares
        return math.floor(count * after) > math.floor(count * before)

    def steps(self, total: int, state: State) -> Iterator[int]:
        """Count a fit's steps, once in each fit. `state` holds everything that the steps change.

        Each step is seeded afresh, so a fit that resumes from its checkpoint equals an unbroken
        one. A non-finite loss or weight sends the fit back to its last sound state, with other
        random draws. A time budget may end the count early.
        """
        step, rollbacks = 0, 0
        if saved := self._checkpoint():
            step, rollbacks = self._restore(saved, state), saved["rollbacks"]
            self.earlier_seconds = saved["seconds"]
        sound = copy.deepcopy(self._state(step, state))
        start = time.monotonic() - self.earlier_seconds
        due = time.monotonic() + CHECKPOINT_SECONDS
        reached = Fraction(step, total)
        with progress(self.label, total) as report:
            while reached < 1:
                spent = (time.monotonic() - start) / self._budget
                if self._budget < math.inf and self.runtime.processes > 1:
                    spent = team.from_first(spent)
                share = min(Fraction(1), max(Fraction(step + 1, total), Fraction(spent)))
                self._shares, self._done, reached = (reached, share), step + 1, share
                self.stopped = (step + 1, total) if share == 1 and step + 1 < total else None
                # Each of a fit's processes draws its own batch.
                self.runtime.reseed(derive_seed(self.seed, step, rollbacks) + self.runtime.rank)
                yield step
                step += 1
                report(step)
                if step % STEPS_PER_CHECK == 0 or reached == 1:
                    if not self._has_diverged(state):
                        sound.clear()  # frees the old copy before the new one is made
                        sound = copy.deepcopy(self._state(step, state)) if reached < 1 else {}
                    elif (rollbacks := rollbacks + 1) <= ROLLBACKS:
                        step = self._restore(copy.deepcopy(sound), state)
                        reached = Fraction(step, total)
                    else:
                        raise TrainingError(
                            f"{self.label}: the loss was still not finite by step {step} after "
                            f"{ROLLBACKS} rollbacks. Lower its learning rate or set precision=fp32."
                        )
                if self.folder and reached < 1 and (now := time.monotonic()) >= due:
                    counts = {"rollbacks": rollbacks, "seconds": now - start}
                    if is_finite(current := self._state(step, state)):
                        save_state(current | counts, self.folder / CHECKPOINT)
                    due = time.monotonic() + CHECKPOINT_SECONDS

    def _checkpoint(self) -> Any:
        saved = None
        if self.folder:
            with suppress(FileNotFoundError, SafetensorError):
                saved = load_state(self.folder / CHECKPOINT)
        return team.from_first(saved) if self.runtime.processes > 1 else saved

    def _has_diverged(self, state: State) -> bool:
        diverged = not (self._flush() and is_finite([part.state_dict() for part in state.values()]))
        return team.anywhere(diverged) if self.runtime.processes > 1 else diverged

    def _flush(self) -> bool:
        means = {name: torch.stack(values).float().mean() for name, values in self._logged.items()}
        self._logged.clear()
        self.record(**means)
        return is_finite(means)

    def _state(self, step: int, state: State) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in state.items()}
        return {"step": step, "curves": self.curves, "logged": self._logged, "parts": parts}

    def _restore(self, saved: dict[str, Any], state: State) -> int:
        for name, part in state.items():
            part.load_state_dict(saved["parts"][name])
            if isinstance(part, Optimizer):
                _match_layouts(part)
        self.curves, self._logged = saved["curves"], defaultdict(list)
        for name, values in saved["logged"].items():
            self._logged[name] = [value.to(self.device) for value in values]
        return int(saved["step"])


def _match_layouts(optimizer: Optimizer) -> None:
    """Fused optimisers walk raw memory, so each moment must be laid out like its parameter."""
    for parameter, moments in optimizer.state.items():
        for name, value in moments.items():
            if isinstance(value, Tensor) and value.dim() and value.shape == parameter.shape:
                moments[name] = torch.empty_like(parameter).copy_(value)
