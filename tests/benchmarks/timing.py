"""What the speed benchmarks share."""

import statistics
import time

import cv2
import numpy as np
import torch


def seconds(work):
    start = time.perf_counter()
    work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - start


def side_by_side(title, theirs, ours, rounds=5, warm_up=1):
    """The two take turns, so that both meet the same load. Prints their medians."""
    times = [(seconds(theirs), seconds(ours)) for _ in range(warm_up + rounds)][warm_up:]
    peer, mine = map(statistics.median, zip(*times, strict=True))
    print(f"{title}: {peer:.3f} s beside defaug's {mine:.3f} s, {peer / mine:.2f}x", flush=True)


def write_photos(folder, count, size=(320, 240)):
    """Made-up colour JPEGs in four classes, with two exposures of each part."""
    chance = np.random.default_rng(0)
    for part in range(count // 2):
        grain = chance.integers(256, size=(size[1] // 3, size[0] // 3, 3), dtype=np.uint8)
        surface = cv2.resize(grain, size)
        (home := folder / f"class{part % 4}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(home / f"{part}a.jpg", surface)
        cv2.imwrite(home / f"{part}b.jpg", surface[3:, 2:] // 2)
    return folder
