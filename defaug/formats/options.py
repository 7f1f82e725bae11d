"""The keys of a recipe's `data` that say how to read files. They need no torch."""

from typing import Literal

from pydantic import Field

from defaug.formats.good_names import is_good_name
from defaug.options import Options

Layout = Literal[
    "auto", "folders", "prefix", "mvtec", "masks", "voc", "yolo", "coco", "labelme", "cvat"
]


class Reading(Options):
    good: str | None = Field(None, description="The name of the defect-free class.")
    layout: Layout = Field("auto", description="Needed only where a folder has two readings.")
    class_level: int | None = Field(
        None, ge=1, description="The level of folders that names the classes, counted from 1."
    )
    masks: bool = Field(True, description="Pair photos with masks and boxes.")
    unannotated: Literal["good", "skip"] | None = Field(
        None, description="What a photo without boxes is: defect-free, or unlabelled."
    )
    group_column: str | Literal[False] | None = Field(
        None, description="The CSV column that names each photo's part, or `false` for none."
    )
    group_pattern: str | None = Field(
        None,
        description="A regular expression that finds the part's name in a photo's relative path.",
    )
    subfolders: Literal["parts", "ignore"] | None = Field(
        None, description="Whether each sub-folder of a class holds one part."
    )

    def is_good(self, name: str) -> bool:
        return is_good_name(name) if self.good is None else name == self.good
