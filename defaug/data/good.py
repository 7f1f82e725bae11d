"""Which class is free of defects. It is decided here, once, and stored with the run."""

import re
from collections.abc import Collection, Sequence

from defaug.formats.good_names import is_good_name

_FLAW = re.compile(
    "defect|fault|crack|scratch|dent|pit|hole|poro|stain|burr|chip|br[eo]+a?k|rust|flaw|bad", re.I
)


def sounds_good(classes: Sequence[str]) -> int | None:
    """The only class that is named like good parts."""
    found = [label for label, name in enumerate(classes) if is_good_name(name)]
    return found[0] if len(found) == 1 else None


def guess_good(
    labels: Sequence[str], marked: Collection[str], annotated: Collection[str]
) -> tuple[str, str] | None:
    """The good one among the photos' classes, and why.

    The photos of a `marked` class show defects, and those of an `annotated` one have masks or
    boxes, which may be blank.
    """
    bare = [name for name in labels if name not in marked]
    if (named := sounds_good(bare)) is not None:
        return bare[named], "by its name"
    # Nobody may have drawn a class's defects, so a name that speaks against it is believed.
    blank = [name for name in bare if name in annotated]
    if marked and len(only := blank or bare) == 1 and not _FLAW.search(only[0]):
        return only[0], "as the only class without a marked defect"
    return None
