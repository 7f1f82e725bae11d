"""Compose a recipe, run it, and use what it made: python compose_in_python.py [PHOTOS [STEPS]]"""

import sys

from defaug import Recipe, load_images
from defaug_plugins import DCGAN, FID, SSIM, Classical, Classification, LeNet

path = sys.argv[1] if sys.argv[1:] else "sample:gears"
steps = int(sys.argv[2]) if sys.argv[2:] else 1000

recipe = Recipe(
    expand=[DCGAN(steps=steps, width=128, samples=30), Classical(copies=2)],
    classifier=LeNet(steps=max(1, steps // 3)),
    metrics=[Classification(), FID(features="classifier"), SSIM()],
)
photos = load_images(path, size=64)
result = recipe.run(photos)
print(result)
print(f"{len(result.dataset)} training images; see {result.report}")
print(next(result.predict(photos.paths[0])))
