"""The keys of a recipe's `data` that say how to read files. They need no torch."""

from typing import Literal

from pydantic import Field

from defaug.options import Options

Layout = Literal["auto", "folders", "prefix", "mvtec", "voc", "yolo", "coco"]


class Reading(Options):
    good: str | None = Field(None, description="The name of the defect-free class.")
    layout: Layout = Field("auto", description="Needed only where a folder has two readings.")
    masks: bool = Field(True, description="Pair photos with masks and boxes.")
    unannotated: Literal["good", "skip"] | None = Field(
        None, description="What a photo without boxes is: defect-free, or unlabelled."
    )
    group_column: str | Literal[False] | None = Field(
        None, description="The CSV column that names each photo's part, or `false` for none."
    )
    subfolders: Literal["parts", "ignore"] | None = Field(
        None, description="Whether each sub-folder of a class holds one part."
    )
