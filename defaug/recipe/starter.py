"""A commented recipe for `defaug recipe init`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from defaug.data.load import Photos


def starter_recipe(photos: Photos | None, home: Path) -> str:
    """A recipe that fits `photos`, to be saved in the folder `home`."""
    data = [
        "path: photos  # a folder of class folders, or a CSV",
        "# size: 128  # or [height, width]",
    ]
    data.append("# good: NAME  # the defect-free class")
    about, split, classes = "", "{test: 0.15}", 2
    if photos is not None:
        data, classes = _data_lines(photos, home), len(set(photos.labels.tolist()))
        parts = [
            len({r.group for r in photos.of_class(label).rows})
            for label in set(photos.labels.tolist())
        ]
        about = f"# {len(photos)} photos in {classes} classes; the rarest has {min(parts)} parts.\n"
        if min(parts) < 20:
            split = "{test: 0.3}"
    training = _TRAINING if classes > 1 else "# One class gives a classifier nothing to learn.\n"
    return _RECIPE.format(about=about, data="\n  ".join(data), split=split, training=training)


def _data_lines(photos: Photos, home: Path) -> list[str]:
    def line(key: str, value: object, comment: str = "") -> str:
        return f"{key}: {json.dumps(value, ensure_ascii=False)}{comment and '  # '}{comment}"

    given = photos.options.model_dump(mode="json", exclude_unset=True)
    if isinstance(path := photos.options.path, Path) and path.is_relative_to(home):
        given["path"] = path.relative_to(home).as_posix()
    lines = [line(key, value) for key, value in given.items()]
    if "size" not in given and "crop" not in given:
        size = photos.spec.size
        lines.append(
            "# " + line("size", size, "[height, width]; unset, the training photos decide")
        )
    if "good" not in given:
        likely = photos.good
        name = "NAME" if likely is None else photos.classes[likely]
        good = line("good", name, "the defect-free class: check this")
        lines.append(f"# {good}" if likely is None else good)
    return lines


_RECIPE = """\
{about}# Run it:                 defaug recipe run FILE
# Did the generator help? defaug recipe compare FILE
# A plugin's options:     defaug plugins show NAME
format: 1
data:
  {data}

# Shares of the physical parts. For a final model, `test: 0` trains on more.
split: {split}

# Each stage adds to the training set. `samples` is for each class.
expand:
  - {{use: dcgan, steps: 3000, samples: 100}}

{training}
# These describe the generated images. `fid` and `kid` also need a feature network.
metrics: [ssim, copying]
"""
_TRAINING = """\
# Applied to each training batch. Turn off any flip that is wrong for your parts.
online:
  - {use: classical, horizontal_flip: 0.5, vertical_flip: 0.5, rotation: 0}

# Its pretrained weights are downloaded once. `lenet` needs none.
classifier: {use: timm, model: resnet18.a1_in1k, steps: 400}
"""
