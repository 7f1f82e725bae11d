"""Guess the defect-free class from the classes' names."""

import re
from collections.abc import Sequence

_GOOD = {"good", "ok", "okay", "normal", "nominal", "free", "defectfree", "pass", "intact"}
_BAD = {"defect", "defects", "defective", "fault", "faulty"}
_NEGATIONS = {"not", "no", "non"}


def sounds_good(classes: Sequence[str]) -> int | None:
    """The only class that is named like good parts."""
    found = []
    for label, name in enumerate(classes):
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        if words & (_BAD if words & _NEGATIONS else _GOOD):
            found.append(label)
    return found[0] if len(found) == 1 else None
