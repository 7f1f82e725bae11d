"""The model of `patch-synthesis`: stored photos, and which draws from them are accepted."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d

from defaug import Batch, Context, GeneratorModel, Images, ImageSpec
from defaug_plugins.generators.album import Album, spread_over_parts
from defaug_plugins.generators.patch_synthesis.options import PatchSynthesis
from defaug_plugins.generators.patch_synthesis.pyramid import Pyramid, resized

DRAWS = 8
LEAST_DEFECT_KEPT = 0.5
MOST_COPIED = 0.8


class PatchModel(GeneratorModel):
    """Works on the CPU, whatever the device: each image is many small, irregular steps."""

    def __init__(self, options: PatchSynthesis, spec: ImageSpec) -> None:
        super().__init__()
        self.options = options
        self.spec = spec
        self.album = Album()

    def fit(self, images: Images, context: Context) -> None:
        self.album = Album()
        for label in images.labels.unique().tolist():
            photos = images.of_class(label)
            for index in spread_over_parts(photos, self.options.photos):
                self.album.add(label, photos, index, self._capped)

    def save(self, folder: Path) -> None:
        self.album.save(folder)

    def load(self, folder: Path) -> None:
        self.album.load(folder)

    def sample(self, labels: Tensor, context: Context) -> Batch:
        photos, images, defects = [], [], []
        for label in labels.tolist():
            photos.append(photo := self.album.draw(label))
            image, masks = self._image(photo.pixels, photo.masks)
            size = (image.shape[1], image.shape[2]) if self.spec.native else self.spec.size
            images.append(resized(image, size).clamp(0, 1))
            defects.append(photo.moved_defects(adaptive_max_pool2d(masks, size)))
        marked = None if all(mine is None for mine in defects) else defects
        ids = [photo.ids for photo in photos]
        return Batch(torch.stack(images), labels, defects=marked, made_from=ids).to(context.device)

    def _image(self, photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """If no draw is both new and defective, a near copy is better than a wrong label."""
        pyramid = Pyramid(photo, mask, self.options)
        variation, best, least_copied = self.options.variation, (photo, mask), 1.0
        for _ in range(DRAWS):
            image, moved, copied = pyramid.draw(variation)
            if moved.sum() < LEAST_DEFECT_KEPT * mask.sum():
                variation *= 0.8
                continue
            if copied < least_copied:
                best, least_copied = (image, moved), copied
            if copied <= MOST_COPIED:
                break
            variation *= 1.25
        return best

    def _capped(self, height: int, width: int) -> tuple[int, int]:
        zoom = min(1, max(self.options.resolution, *self.spec.size) / max(height, width))
        return max(1, round(height * zoom)), max(1, round(width * zoom))
