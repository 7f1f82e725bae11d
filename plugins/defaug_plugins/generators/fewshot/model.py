"""Train on crops, and sample by repainting whole photos that have been moved about."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, interpolate

from defaug import Batch, Context, Images, ImageSpec
from defaug_plugins.generators.album import Album, Kept, spread_over_parts
from defaug_plugins.generators.fewshot.networks import Painter, sketch
from defaug_plugins.generators.fewshot.options import FewshotGAN
from defaug_plugins.generators.gan.model import Examples, GANModel
from defaug_plugins.generators.gan.trainer import Example, Trainer

ON_A_DEFECT = 0.5
LEAST_DEFECT_KEPT = 0.7
MOVES = 8


class _SketchTrainer(Trainer):
    def mismatch(self, fake: Tensor, real: Tensor) -> Tensor:
        """Between sketches, since matching pixels would blur the texture, or copy it."""
        assert isinstance(self.generator, Painter)
        (means, rough), (true_means, true_rough) = (
            sketch(images, self.generator.cell // 2) for images in (fake, real)
        )
        shading = ((means - true_means).abs() / true_rough[:, :1].mean((2, 3), True)).mean()
        return shading + (rough / true_rough).log().abs().mean()


class FewshotModel(GANModel):
    options: FewshotGAN
    trainer = _SketchTrainer

    def __init__(self, options: FewshotGAN, spec: ImageSpec, classes: int) -> None:
        super().__init__(options, spec, classes, Painter(options, spec, classes))
        self.album = Album()

    def examples(self, images: Images, conditions: Tensor, context: Context) -> Examples:
        self.album = Album()
        for condition in conditions.unique():
            mine = images.take((conditions == condition).nonzero()[:, 0].tolist())
            for index in spread_over_parts(mine, self.options.photos):
                self.album.add(int(condition), mine, index, lambda *_: self.spec.size)
        return _Crops(self, images, context.device)

    def draw(self, generator: nn.Module, conditions: Tensor) -> Batch:
        photos = [self.album.draw(condition) for condition in conditions.tolist()]
        with torch.autocast("cpu", enabled=False):  # bf16 is too coarse for coordinates
            moved = [self._moved(photo) for photo in photos]
        channels = self.spec.channels
        guides = torch.stack([_with_union(planes, channels) for planes in moved])
        pixels = ((generator(guides.to(conditions.device), conditions) + 1) / 2).clamp(0, 1)
        made = Batch(pixels, conditions, made_from=[photo.ids for photo in photos])
        if not self.album.has_masks:
            return made
        pairs = zip(photos, moved, strict=True)
        return replace(made, defects=[p.moved_defects(planes[channels:]) for p, planes in pairs])

    def _moved(self, photo: Kept) -> Tensor:
        """A photo and its masks, moved in a way that keeps the defects in view."""
        options, (height, width), masks = (
            self.options,
            self.spec.size,
            slice(len(photo.pixels), None),
        )
        plain = _flipped(_planes(photo.pixels, photo.masks), options)
        for _ in range(MOVES):
            # Never close to no move at all, which would give a smooth photo back unchanged.
            stretch, shift = options.move * torch.randn(2, 2).sign() * (1 + torch.rand(2, 2)) / 2
            matrix = torch.cat([(1 + stretch).diag(), 2 * shift[:, None]], 1)
            bends = 2 * options.bend * torch.randn(1, 2, 4, 4)
            grid = affine_grid(matrix[None], [1, 1, height, width], align_corners=False)
            grid += interpolate(bends, (height, width), mode="bicubic").permute(0, 2, 3, 1)
            # Any smoother sampling would lower the roughness that the painter goes by.
            moved = grid_sample(plain[None], grid, "nearest", "reflection", align_corners=False)[0]
            if moved[masks].sum() >= LEAST_DEFECT_KEPT * plain[masks].sum():
                return moved
        return plain

    def sample(self, labels: Tensor, context: Context) -> Batch:
        made = super().sample(labels, context)
        if self.classes > 1 or self.album.knows_classes:
            return made
        return replace(made, defects=None)  # the masks then stand for the image's own class

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.album.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.album.load(folder)


class _Crops(Examples):
    def __init__(self, model: FewshotModel, images: Images, device: torch.device) -> None:
        self._model, self._device = model, device
        self._feed = images.feed(torch.device("cpu"))

    def for_critic(self, count: int) -> Example:
        photos = self._feed.draw(count, balanced=True)
        masks = [None] * count if photos.masks is None else photos.masks
        crops = torch.stack(list(map(self._crop, photos.pixels, masks))).to(self._device)
        conditions = self._model.conditions(photos.labels).to(self._device)
        return Example(crops, conditions, crops[:, :-1].contiguous())

    def for_generator(self, judged: Example) -> Example:
        return judged

    def _crop(self, pixels: Tensor, mask: Tensor | None) -> Tensor:
        planes, options = _planes(pixels, mask), self._model.options
        sides = torch.tensor(planes.shape[1:])
        size = sides.clamp(max=options.crop)
        corner = torch.rand(2) * (sides - size + 1)
        if mask is not None and len(marked := mask[0].nonzero()) and torch.rand(()) < ON_A_DEFECT:
            corner = marked[torch.randint(len(marked), ())] - size * (0.1 + 0.8 * torch.rand(2))
        top, left = corner.long().clamp(min=0).minimum(sides - size).tolist()
        return _flipped(planes[:, top : top + size[0], left : left + size[1]], options)


def _planes(pixels: Tensor, mask: Tensor | None) -> Tensor:
    return torch.cat([2 * pixels - 1, torch.zeros_like(pixels[:1]) if mask is None else mask])


def _with_union(planes: Tensor, channels: int) -> Tensor:
    return torch.cat([planes[:channels], planes[channels:].amax(0, keepdim=True)])


def _flipped(planes: Tensor, options: FewshotGAN) -> Tensor:
    allowed = {1: options.vertical_flip, 2: options.horizontal_flip}
    return planes.flip([axis for axis, may in allowed.items() if may and torch.rand(()) < 0.5])
