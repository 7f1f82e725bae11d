"""Images a second for the gear paper's five transforms: python tests/benchmarks/classical.py"""

import argparse
import importlib.util

import kornia.augmentation as K
import torch
from timing import seconds

from defaug import Batch, ImageSpec
from defaug_plugins.augmenters import Classical

BATCH = 64
SHAPES = [(3, 224, 224), (1, 512, 512)]


def with_defaug(pixels):
    _, channels, height, width = pixels.shape
    options = Classical(shift=7, rotation=180, brightness=(1, 1.2), noise=0.05)
    transform = options.build(ImageSpec(height, width, channels))
    batch = Batch(pixels, torch.zeros(len(pixels)))
    return lambda: transform(batch)


def with_kornia(pixels):
    height, width = pixels.shape[2:]
    transform = K.AugmentationSequential(
        K.RandomHorizontalFlip(p=0.5),
        K.RandomVerticalFlip(p=0.5),
        K.RandomAffine(180.0, translate=(7 / width, 7 / height), padding_mode="border", p=1.0),
        K.RandomBrightness((1.0, 1.2), p=1.0),
        K.RandomGaussianNoise(0.0, 0.05, p=1.0),
    )
    return lambda: transform(pixels)


def with_albumentations(pixels):
    """On 8-bit images, one at a time on the CPU, as that library is meant to be used."""
    import albumentations as A
    import cv2

    cv2.setNumThreads(torch.get_num_threads())
    images = (255 * pixels).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    shift = {"x": (-7, 7), "y": (-7, 7)}
    transform = A.Compose(
        [
            A.HorizontalFlip(p=0.5),
            A.VerticalFlip(p=0.5),
            A.Affine(rotate=(-180, 180), translate_px=shift, border_mode=cv2.BORDER_REPLICATE, p=1),
            A.MultiplicativeNoise((1, 1.2), p=1),
            A.GaussNoise(std_range=(0.05, 0.05), p=1),
        ]
    )
    return lambda: [transform(image=image) for image in images]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    libraries = {"defaug": with_defaug, "Kornia": with_kornia}
    if importlib.util.find_spec("albumentations"):
        libraries["Albumentations"] = with_albumentations

    print(f"Images a second on {args.device} ({torch.get_num_threads()} CPU threads)")
    print(f"{'':<14}" + "".join(f"{name:>16}" for name in [*libraries, "defaug/Kornia"]))
    for shape in SHAPES:
        pixels = torch.rand(BATCH, *shape, device=args.device)
        runs = [prepare(pixels) for prepare in libraries.values()]
        # The libraries take turns, so that a busy machine slows them alike. Round 0 warms up.
        rounds = [[seconds(run) for run in runs] for _ in range(args.rounds + 1)]
        rates = (BATCH / torch.tensor(rounds[1:]).median(0).values).tolist()
        cells = "".join(f"{rate:>16,.0f}" for rate in rates)
        print(f"{' × '.join(map(str, shape)):<14}{cells}{rates[0] / rates[1]:>15.1f}×")


if __name__ == "__main__":
    main()
