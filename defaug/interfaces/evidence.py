"""What a metric is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from torch import Tensor

from defaug.interfaces.models import ClassifierModel
from defaug.runtime.context import Context
from defaug.samples.images import Images

T = TypeVar("T")


@dataclass(frozen=True)
class Evidence:
    """All image sets share one spec and one list of classes. Any but `real` may be empty."""

    real: Images
    """The real training photos."""
    generated: Images
    """The generators' images, before any transform."""
    held_out: Images
    """Real photos of parts that nothing was fitted on: the test side."""
    context: Context
    classifier: Callable[[], ClassifierModel] | None = None
    """Returns the run's trained classifier."""
    judge: Callable[[], ClassifierModel] | None = None
    """Returns that classifier trained without the generators, and trains it if need be."""
    probabilities: Tensor | None = None
    """The classifier's scores for `held_out`, as (photos, classes)."""
    decisions: Tensor | None = None
    """The class that the run gives each photo of `held_out`, after any threshold."""
    _memory: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value, such as features, once for all the metrics that ask for `key`."""
        if key not in self._memory:
            self._memory[key] = compute()
        return cast(T, self._memory[key])
