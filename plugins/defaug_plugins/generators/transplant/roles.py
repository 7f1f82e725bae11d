"""Which photos give defects, and which receive them."""

from defaug import Images, InputError


def roles(images: Images) -> tuple[int, list[Images]]:
    """The good class, and each class's usable photos: clean if it is good, else with its defect."""
    if (good := images.good) is None:
        raise InputError(
            "transplant: needs one class of good parts. Name it with data.good, or use "
            "patch-synthesis, which needs none."
        )
    if len(images.classes) == 1:
        raise InputError(
            f"transplant: the only class is the good one, '{images.classes[good]}'. Add a class "
            "of defects with masks, or use patch-synthesis."
        )
    shown = {row: {item.label for item in row.defects() or ()} for row in images.rows}
    usable = []
    for label, name in enumerate(images.classes):
        if label == good:
            usable.append(images.of_class(good).where(lambda row: not row.defect_share))
            fault = f"the good class '{name}' has no training photo. Set data.good to another."
        else:
            usable.append(images.with_rows(row for row in images.rows if label in shown[row]))
            fault = (
                f"the class '{name}' has no training photo with a defect in its mask. Add masks "
                "or boxes for it, or use patch-synthesis, which needs none."
            )
        if not usable[-1].rows:
            raise InputError(f"transplant: {fault}")
    return good, usable
