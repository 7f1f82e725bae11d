"""The errors that defaug reports to its user."""

from collections.abc import Iterable
from difflib import get_close_matches


class DefaugError(Exception):
    """A failure whose message is written for the user."""


class InputError(DefaugError):
    """Bad data, options or files. The command line exits with 2."""


class TrainingError(DefaugError):
    """A fit that went wrong although its input was valid."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the names."""
    by_lower_case = {option.lower(): option for option in sorted(known)}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case else ""


def listing(lines: Iterable[object], most: int | None = None) -> str:
    """Indented lines to follow a message, cut after `most`."""
    every = list(lines)
    shown = every[:most]
    if len(shown) < len(every):
        shown.append(f"and {len(every) - len(shown)} more")
    return "".join(f"\n  {line}" for line in shown)
