"""The calling styles of Albumentations and of torchvision, turned into a canvas and back.

A photo's own defects get labels from `OWN` upwards, which say where each came from. So they come
back with the caller's own labels, whatever those are, and wherever a transform has moved them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from defaug.defects import Array, Defect, Defects, Size
from defaug.errors import InputError
from defaug.samples.canvas import Canvas

OWN = 1 << 20
Change = Callable[[Array, list[Defect]], Canvas]
"""From (H, W, C) pixels, which it leaves alone, and their defects."""


def as_arrays(
    change: Change, classes: Sequence[str], numbers: Mapping[int, int], given: dict[str, Any]
) -> dict[str, Any]:
    image, mask, boxes = np.asarray(given["image"]), given.get("mask"), given.get("bboxes")
    size = _size(image.shape[:2], image.ndim in (2, 3))
    labels = list(given.get("labels", ()))
    if boxes is not None and len(boxes) != len(labels):
        raise InputError(f"Synthesizer: got {len(boxes)} bboxes and {len(labels)} labels.")
    own = [
        _boxed(OWN + place, box, size) for place, box in enumerate(() if boxes is None else boxes)
    ]
    painted = np.zeros(size, np.uint8) if mask is None else np.asarray(mask)
    if painted.shape != size:
        raise InputError(f"Synthesizer: the mask is {painted.shape}, and the image {size}.")
    values = [] if mask is None else np.unique(painted[painted != 0]).tolist()
    for place, value in enumerate(values, OWN + len(labels)):
        own += Defects.from_mask(place, painted == value)
    is_binary = painted.dtype.kind in "bf" or values == [255]
    has_names = any(isinstance(label, str) for label in labels)

    canvas = change(image.reshape(*size, -1), own)
    painted, out_boxes, out_labels = np.zeros_like(painted), [], []
    for item in canvas.defects:
        place = item.label - OWN
        is_new, is_box = place < 0, 0 <= place < len(labels)
        if is_new:
            number = numbers[item.label]
            label = classes[number] if has_names else number
            value = (values[0] if values else 1) if is_binary else number
        elif is_box:
            label = labels[place]
            value = (classes.index(label) if label in classes else 1) if has_names else label
        else:
            value = values[place - len(labels)]
            label = 1 if is_binary else value
        if is_new or is_box or boxes is None:
            out_boxes.append(item.box)
            out_labels.append(label)
        if not is_box or mask is None:
            left, top, right, bottom = item.window
            painted[top:bottom, left:right][item.pixels] = value
    pixels = canvas.pixels.reshape(image.shape)
    return given | {"image": pixels, "mask": painted, "bboxes": out_boxes, "labels": out_labels}


def as_tensors(
    change: Change, numbers: Mapping[int, int], image: Any, target: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    from torchvision import tv_tensors  # slow to import, and only needed here
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    is_tensor = isinstance(image, torch.Tensor)
    planes = image.detach().cpu().numpy() if is_tensor else None
    pixels = np.asarray(image) if planes is None else np.moveaxis(planes, 0, -1)
    size = _size(pixels.shape[:2], pixels.ndim == 3 or not is_tensor)
    corners = tv_tensors.BoundingBoxFormat.XYXY
    boxes, masks = target.get("boxes", torch.empty(0, 4)), target.get("masks")
    form = getattr(boxes, "format", corners)
    boxes = convert_bounding_box_format(boxes.as_subclass(torch.Tensor).float(), form, corners)
    labels = torch.as_tensor(target.get("labels", ())).tolist()
    if len(labels) != len(boxes) or (masks is not None and masks.shape != (len(boxes), *size)):
        raise InputError("Synthesizer: a target needs one label, and any mask, for each box.")
    own = [_boxed(OWN + place, box, size) for place, box in enumerate(boxes.tolist())]
    for place, mask in enumerate(() if masks is None else masks.numpy()):
        left, top, right, bottom = own[place].window
        own[place] = Defect(OWN + place, own[place].box, mask[top:bottom, left:right] > 0)

    canvas = change(pixels.reshape(*size, -1), own)
    found = canvas.all_defects
    places = [item.label - OWN for item in found]
    new_boxes = torch.from_numpy(found.boxes).float()
    result = dict(target)
    result["boxes"] = tv_tensors.BoundingBoxes(
        convert_bounding_box_format(new_boxes, corners, form), format=form, canvas_size=size
    )
    result["labels"] = torch.tensor(
        [numbers[OWN + place] if place < 0 else labels[place] for place in places], dtype=torch.long
    )
    if masks is not None or not len(boxes):
        stacked = torch.from_numpy(found.masks())
        for row, (place, item) in enumerate(zip(places, found, strict=True)):
            if masks is not None and place >= 0 and item is own[place]:
                stacked[row] = masks[place] > 0  # also what lay outside its box
        result["masks"] = tv_tensors.Mask(stacked.to(torch.uint8 if masks is None else masks.dtype))
    if "area" in target:
        result["area"] = (new_boxes[:, 2:] - new_boxes[:, :2]).prod(1)
    if "iscrowd" in target:
        crowds = [0 if place < 0 else int(target["iscrowd"][place]) for place in places]
        result["iscrowd"] = torch.tensor(crowds, dtype=torch.long)
    if not is_tensor:
        pixels = canvas.pixels.reshape(pixels.shape)
        return Image.fromarray(pixels) if isinstance(image, Image.Image) else pixels, result
    tensor = torch.from_numpy(canvas.pixels).permute(2, 0, 1).to(image.device)
    return tv_tensors.Image(tensor) if isinstance(image, tv_tensors.Image) else tensor, result


def _size(shape: tuple[int, ...], is_image: bool) -> Size:
    if not is_image:
        raise InputError(
            "Synthesizer: takes one image, as an (H, W, C) array or a (C, H, W) tensor."
        )
    return shape[0], shape[1]


def _boxed(label: int, box: Any, size: Size) -> Defect:
    try:
        return Defect(label, tuple(np.clip(box[:4], 0, size[::-1] * 2)))
    except ValueError as error:
        raise InputError(f"Synthesizer: {error}.") from None
