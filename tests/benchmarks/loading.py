"""Time and peak memory of loading made-up colour photos at 224 px, with grouping. Unix only."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import cv2
import numpy as np

LOAD = """
import resource, sys, time
from defaug import load_images
import defaug.data.load as loading

def timed(*arguments, work=loading._parts):
    global grouping
    start = time.perf_counter()
    result = work(*arguments)
    grouping = time.perf_counter() - start
    return result

loading._parts = timed
start = time.perf_counter()
photos = load_images(sys.argv[1], size=224)
print(f"{time.perf_counter() - start:.1f} s ({grouping:.1f} s grouping),",
      f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB,",
      len({row.group for row in photos.rows}), "parts")
"""


def write_photos(folder, count):
    """Two exposures of each part."""
    chance = np.random.default_rng(0)
    for part in range(count // 2):
        surface = cv2.resize(chance.integers(256, size=(80, 107, 3), dtype=np.uint8), (320, 240))
        (home := folder / f"class{part % 4}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(home / f"{part}a.jpg", surface)
        cv2.imwrite(home / f"{part}b.jpg", surface[3:, 2:] // 2)


@click.command(help=__doc__)
@click.argument("counts", nargs=-1, type=int)
def main(counts):
    for count in counts or (2000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            write_photos(photos := Path(scratch, "photos"), count)
            environment = os.environ | {"DEFAUG_CACHE": str(Path(scratch, "cache"))}
            for turn in ("first", "second"):
                result = subprocess.check_output(
                    [sys.executable, "-c", LOAD, photos], env=environment, text=True
                )
                print(f"{count} photos, {turn} load: {result}", end="", flush=True)


if __name__ == "__main__":
    main()
