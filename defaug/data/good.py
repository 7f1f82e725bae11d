"""Which class is free of defects. It is decided here, once, and stored with the run."""

from collections.abc import Collection, Mapping, Sequence

from defaug.formats.good_names import is_good_name


def sounds_good(classes: Sequence[str]) -> int | None:
    """The only class that is named like good parts."""
    found = [label for label, name in enumerate(classes) if is_good_name(name)]
    return found[0] if len(found) == 1 else None


def guess_good(
    photos: Mapping[str, int], marked: Collection[str], annotated: Collection[str]
) -> tuple[str, str] | None:
    """The good class and why, given each class's number of photos.

    The photos of a `marked` class show defects, and those of an `annotated` one have masks or
    boxes, which may be blank.
    """
    bare = [name for name in sorted(photos) if name not in marked]
    if (named := sounds_good(bare)) is not None:
        return bare[named], "by its name"
    if marked and len(blank := [name for name in bare if name in annotated]) == 1:
        return blank[0], "as the only class whose masks are all blank"
    # No masks may also mean that nobody drew the defects, so it takes a second sign.
    if marked and len(bare) == 1 and 3 * photos[bare[0]] >= 2 * sum(photos.values()):
        return bare[0], "as the only class without masks, and by far the largest"
    return None
