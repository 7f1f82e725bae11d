"""The model of `transplant`: stored photos, and the steps from two of them to a new one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from defaug import Batch, Context, GeneratorModel, Images
from defaug_plugins.generators.album import Album, flaws_of, spread_over_parts
from defaug_plugins.generators.transplant.blend import harmless, opacity, relit
from defaug_plugins.generators.transplant.fields import Array, exposure
from defaug_plugins.generators.transplant.options import Transplant
from defaug_plugins.generators.transplant.place import Graft, Site, cut_graft, find_site, visibility
from defaug_plugins.generators.transplant.roles import roles
from defaug_plugins.generators.transplant.warp import Warp, draw_warp, factor, touched_edges

ROLES = "roles.json"
LEAST_VISIBLE = 0.8
Match = tuple[Warp, Graft, Site, list[str], list[str]]
"""Ends with the ids of the donor and of the host."""


class TransplantModel(GeneratorModel):
    """Works on the CPU, whatever the device: each image is a few small, irregular steps."""

    def __init__(self, options: Transplant) -> None:
        super().__init__()
        self.options = options
        self.album = Album()
        self.good = 0
        self.defects: list[int] = []

    def fit(self, images: Images, context: Context) -> None:
        self.good, usable = roles(images)
        self.defects = [label for label in range(len(usable)) if label != self.good]
        self.album = Album()
        for label, photos in enumerate(usable):
            for index in spread_over_parts(photos, self.options.photos):
                photo = photos.batch([index])
                defects = flaws_of(photo, self.good)
                own = defects and defects.of_class(label)
                self.album.add(label, photo.pixels[0], own, photos.rows[index].id)

    def save(self, folder: Path) -> None:
        self.album.save(folder)
        (folder / ROLES).write_text(json.dumps({"good": self.good, "defects": self.defects}))

    def load(self, folder: Path) -> None:
        self.album.load(folder)
        stored = json.loads((folder / ROLES).read_text())
        self.good, self.defects = stored["good"], stored["defects"]

    def sample(self, labels: Tensor, context: Context) -> Batch:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        made = [self._image(label, rng) for label in labels.tolist()]
        pixels, masks = (
            torch.from_numpy(np.stack(part)).permute(0, 3, 1, 2).float().contiguous()
            for part in list(zip(*made, strict=True))[:2]
        )
        return Batch(pixels, labels, masks, made_from=[ids for *_, ids in made]).to(context.device)

    def _image(self, label: int, rng: np.random.Generator) -> tuple[Array, Array, list[str]]:
        is_good = label == self.good
        warp, graft, site, donor, hosted = self._match(
            int(rng.choice(self.defects)) if is_good else label, rng
        )
        host = site.window(graft.mask.shape)
        if is_good:
            graft, donor = self._decoy(warp, graft, site, rng)
        gain = exposure(site.photo) / graft.exposure
        patch = relit(graft.pixels, host, graft.mask, gain, factor(self.options.contrast, rng))
        alpha = opacity(graft.mask, self.options.feather)
        if is_good:
            alpha = alpha * harmless(patch, host)
        pixels = site.photo + site.frame(alpha * (patch - host))
        return pixels.clip(0, 1), site.frame(graft.mask * (not is_good)), donor + hosted

    def _match(self, label: int, rng: np.random.Generator) -> Match:
        """One defect of a class, in the shape and place that suit it best among a few."""
        pixels, mask, donor = self._photo(label)
        pinned = touched_edges(mask).max(1)
        tried: list[Match] = []
        while len(tried) < self.options.tries:
            warp = draw_warp(mask, self.options, rng)
            if (moved := warp.mask(mask)).any():
                graft = cut_graft(warp.pixels(pixels), moved, self.options.feather, pinned)
                host, _, hosted = self._photo(self.good)
                tried.append((warp, graft, find_site(graft, host, rng), donor, hosted))
        # A gap in the part fits the backdrop perfectly, and would be no defect there.
        changes = [visibility(graft, site) for _, graft, site, *_ in tried]
        least = LEAST_VISIBLE * np.median(changes)
        visible = (match for match, change in zip(tried, changes, strict=True) if change >= least)
        return min(visible, key=lambda match: match[2].misfit)

    def _decoy(
        self, warp: Warp, graft: Graft, site: Site, rng: np.random.Generator
    ) -> tuple[Graft, list[str]]:
        """The graft with sound surface in place of its defect, resampled as the defect was."""
        wanted = replace(graft, look=site.window(graft.mask.shape) / exposure(site.photo))
        donors = [self._photo(self.good) for _ in range(self.options.tries)]
        others = [donor for donor in donors if not np.array_equal(donor[0], site.photo)] or donors
        found = ((find_site(wanted, warp.pixels(pixels), rng), ids) for pixels, _, ids in others)
        best, ids = min(found, key=lambda place: place[0].misfit)
        window = best.window(graft.mask.shape)
        return replace(graft, pixels=window, exposure=exposure(best.photo)), ids

    def _photo(self, label: int) -> tuple[Array, Array, list[str]]:
        photo = self.album.draw(label)
        mask = torch.zeros_like(photo.pixels[:1]) if photo.masks is None else photo.masks
        pixels = photo.pixels.permute(1, 2, 0).contiguous()
        return pixels.numpy(), mask[0, ..., None].numpy(), photo.ids
