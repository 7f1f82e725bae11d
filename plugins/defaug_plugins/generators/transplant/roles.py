"""Which photos give defects, and which receive them."""

from collections.abc import Sequence

from defaug import Images, InputError, suggest


def roles(images: Images, wanted: Sequence[str] | None) -> tuple[int, dict[int, Images]]:
    """The good class, and each class's usable photos: clean if it is good, else with its defect."""
    if (good := images.good) is None:
        raise InputError(
            "transplant: needs one class of good parts. Name it with data.good, or use "
            "patch-synthesis, which needs none."
        )
    for name in set(wanted or ()) - set(images.classes):
        raise InputError(f"transplant: no class is named '{name}'. {suggest(name, images.classes)}")
    shown = {row: {item.label for item in row.defects() or ()} for row in images.rows}
    present = {row.label for row in images.rows}.union(*shown.values())
    labels = present if wanted is None else set(map(images.classes.index, wanted))
    if not labels - {good}:
        raise InputError(
            f"transplant: the only class is the good one, '{images.classes[good]}'. Add a class "
            "of defects with masks, or use procedural."
        )
    usable = {}
    for label in sorted(labels | {good}):
        name = images.classes[label]
        if label == good:
            usable[label] = images.of_class(good).where(lambda row: not row.defect_share)
            fault = f"the good class '{name}' has no training photo. Set data.good to another."
        else:
            usable[label] = images.with_rows(row for row in images.rows if label in shown[row])
            fault = (
                f"the class '{name}' has no training photo with a defect in its mask. Add masks "
                "or boxes for it, or leave it out of `classes`."
            )
        if not usable[label].rows:
            raise InputError(f"transplant: {fault}")
    return good, usable
