"""What the metrics share in reporting their figures."""

from collections.abc import Iterable

Values = dict[str, float | None]


class Unmeasurable(Exception):
    """A figure that these images cannot give. The message is the reason, for a note."""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
