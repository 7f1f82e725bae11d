"""Which photos give defects, and which receive them."""

from defaug import Images, InputError


def roles(images: Images) -> tuple[int, list[Images]]:
    """The good class, and each class's usable photos: clean if it is good, else with a defect."""
    marked = [
        marked
        for batch in images.batches()
        for marked in (
            [False] * len(batch) if batch.masks is None else batch.masks.flatten(1).any(1).tolist()
        )
    ]
    defective = images.take(index for index, mark in enumerate(marked) if mark)
    clean = images.take(index for index, mark in enumerate(marked) if not mark)
    good = _unnamed_good(clean, defective) if images.good is None else images.good
    if len(images.classes) == 1:
        raise InputError(
            f"transplant: the only class is the good one, '{images.classes[good]}'. Add a class "
            "of defects with masks, or use patch-synthesis."
        )
    usable = []
    for label, name in enumerate(images.classes):
        usable.append((clean if label == good else defective).of_class(label))
        if usable[-1].rows:
            continue
        if label == good:
            raise InputError(
                f"transplant: the good class '{name}' has no training photo without a masked "
                "defect. Set data.good to the defect-free class."
            )
        raise InputError(
            f"transplant: the class '{name}' has no training photo with a defect in its mask. "
            "Add masks or boxes for it, or use patch-synthesis, which needs none."
        )
    return good, usable


def _unnamed_good(clean: Images, defective: Images) -> int:
    # A class with no masks at all may be defects that nobody drew, so it also needs a name.
    empty = {row.label for row in clean.rows if row.mask_id} - set(defective.labels.tolist())
    if len(empty) == 1:
        return empty.pop()
    if (named := clean.sounds_good) is not None and not defective.of_class(named).rows:
        return named
    names = ", ".join(f"'{clean.classes[label]}'" for label in sorted(empty))
    found = f"{names} all have" if empty else f"none of {list(clean.classes)} has"
    raise InputError(
        f"transplant: needs one class of good parts, but {found} only empty masks. Name it with "
        "data.good, or use patch-synthesis, which needs none."
    )
