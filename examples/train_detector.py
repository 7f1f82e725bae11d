"""Train a torchvision detector on defects that are made afresh for every batch.

python train_detector.py PHOTOS [STEPS]

PHOTOS has good photos, and some defects with boxes or masks.
"""

import sys

import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn
from torchvision.transforms import v2

from defaug import Synthesizer, load_images
from defaug_plugins import Transplant


class Batches:
    """Runs in the loader's workers, each with its own randomness."""

    def __init__(self, transform):
        self.transform = transform

    def __call__(self, samples):
        return tuple(zip(*(self.transform(*sample) for sample in samples), strict=True))


def main(path, steps=500):
    photos = load_images(path, size="native")
    add_defects = Synthesizer(Transplant(), photos, p=0.7)
    transform = v2.Compose([add_defects, v2.RandomHorizontalFlip(), v2.RGB()])
    real = photos.for_detection()  # its labels are the synthesizer's
    sampler = RandomSampler(real, replacement=True, num_samples=4 * int(steps))
    loader = DataLoader(real, 4, sampler=sampler, collate_fn=Batches(transform), num_workers=1)

    # For real work, start from published weights: leave out `weights_backbone=None`.
    detector = fasterrcnn_mobilenet_v3_large_320_fpn(
        num_classes=len(add_defects.classes), weights_backbone=None
    )
    optimizer = torch.optim.AdamW(detector.parameters(), 2e-4)
    for step, (images, targets) in enumerate(loader, 1):
        loss = sum(detector(list(images), list(targets)).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: {sum(len(t['boxes']) for t in targets)} boxes, loss {loss.item():.3f}")
    return detector


if __name__ == "__main__":
    main(*sys.argv[1:])
