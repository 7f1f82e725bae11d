"""Write images as class folders, with their masks and a manifest of where each came from."""

import json
import os
from pathlib import Path

import numpy as np

from defaug.formats.entry import Entry, Outgoing
from defaug.formats.manifest import write_images, write_manifest, write_png
from defaug.formats.names import DEFECTS, file_names
from defaug.runtime.threads import in_threads


def write_folders(outgoing: Outgoing, folder: Path, masks_folder: Path) -> None:
    """Masks go to a folder of their own, since a class-folder reader would take them as photos."""

    def write_mask(named: tuple[str, Entry]) -> object:
        if (defects := named[1].defects()) is None:
            return None
        union = defects.without(outgoing.good).union()
        write_png(masks_folder / named[0], union.view(np.uint8)[None] * np.uint8(255))
        return json.loads(defects.encoded())

    names = file_names(outgoing)
    write_images(outgoing, names, folder)
    masks = Path(os.path.relpath(masks_folder, folder)).as_posix()
    write_manifest(outgoing, names, folder, {"masks": masks})
    marked = in_threads(write_mask, zip(names, outgoing.entries, strict=True))
    if images := {name: found for name, found in zip(names, marked, strict=True) if found}:
        content = {"classes": list(outgoing.classes), "images": images}
        (folder / DEFECTS).write_text(json.dumps(content, separators=(",", ":")), "ascii")
