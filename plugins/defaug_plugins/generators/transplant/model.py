"""The model of `transplant`: stored photos, their defects as grafts, and one edit."""

import json
import math
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from defaug import Canvas, Context, Defect, EditorModel, Images
from defaug_plugins.generators.album import Album
from defaug_plugins.generators.transplant.fields import Array, distance_from, grey, relit
from defaug_plugins.generators.transplant.graft import Graft, cut, surroundings, warped
from defaug_plugins.generators.transplant.mend import mended
from defaug_plugins.generators.transplant.options import Transplant
from defaug_plugins.generators.transplant.place import Host, Site
from defaug_plugins.generators.transplant.roles import roles
from defaug_plugins.generators.transplant.symmetry import symmetry_of

ROLES = "roles.json"
MOST_GRAFTS, HOSTS_SEARCHED = 32, 24
ALIKE = 0.03**2
"""A misfit that is no more than the grain of a plain surface."""
LEAST_VISIBLE = 0.55
DONORS_TRIED, HOSTS_TRIED = 6, 8
ON_A_DONOR = 0.25
CROWDED = 0.04
"""An image gets further defects only while they cover less than this share of it."""


class TransplantModel(EditorModel):
    def __init__(self, options: Transplant) -> None:
        super().__init__()
        self.options, self.album, self.good = options, Album(), 0
        self.grafts: dict[int, list[Graft]] = {}

    def fit(self, images: Images, context: Context) -> None:
        self.good, usable = roles(images, self.options.classes)
        self.album = Album()
        for label, photos in usable.items():
            self.album.add_some(label, photos, self.options.photos)
        self._prepare()

    def save(self, folder: Path) -> None:
        self.album.save(folder)
        (folder / ROLES).write_text(json.dumps({"good": self.good}))

    def load(self, folder: Path) -> None:
        self.album.load(folder)
        self.good = json.loads((folder / ROLES).read_text())["good"]
        self._prepare()

    def _prepare(self) -> None:
        """All that does not depend on the photo to be edited. It follows from the album alone."""
        rng = np.random.default_rng(0)
        good = [photo.canvas() for photo in self.album.photos(self.good)[:HOSTS_SEARCHED]]
        self.symmetry, hosts = symmetry_of(good, self.options), list(map(Host, good))
        self.grafts = {}
        for label in set(self.album.labels) - {self.good}:
            donors = (photo.canvas() for photo in self.album.photos(label))
            marked = islice(((d, item) for d in donors for item in _telling(d, label)), MOST_GRAFTS)
            # A part often repeats itself, so the donor is searched too.
            self.grafts[label] = [
                mended(cut(donor, item), [Host(donor), *hosts], self.symmetry, rng)
                for donor, item in marked
            ]

    def edit(self, canvas: Canvas, label: int, rng: np.random.Generator) -> bool:
        return self._add(canvas, self._graft(label, rng), label, rng)

    def make(self, label: int, rng: np.random.Generator) -> Canvas:
        for _ in range(DONORS_TRIED):
            graft = self._graft(label, rng)
            for _ in range(HOSTS_TRIED):
                canvas = self._host(label if rng.random() < ON_A_DONOR else self.good, rng)
                if self._add(canvas, graft, label, rng) or label == self.good:
                    return canvas
        # A real photo, turned, is better than a defect in the wrong place.
        return self._host(label, rng)

    def _graft(self, label: int, rng: np.random.Generator) -> Graft:
        kind = int(rng.choice(list(self.grafts))) if label == self.good else label
        return self.grafts[kind][rng.integers(len(self.grafts[kind]))]

    def _host(self, label: int, rng: np.random.Generator) -> Canvas:
        """A stored photo, flipped or turned as the product allows."""
        canvas = self.album.draw(label).canvas()
        (height, width), is_square = canvas.size, len(set(canvas.size)) == 1
        turn = self.symmetry.draw(rng, tilted=is_square and self.symmetry.tilt == 180)
        if not is_square and abs(turn[0, 0]) < 0.5:
            return canvas
        centre = np.array([width, height]) / 2
        defects = canvas.all_defects.warped(np.column_stack([turn, centre - turn @ centre]))
        if len(defects) < len(canvas.defects):
            return canvas
        matrix = np.column_stack([turn, centre - 0.5 - turn @ (centre - 0.5)])
        pixels = cv2.warpAffine(
            canvas.pixels, matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )
        return replace(canvas, pixels=pixels.reshape(canvas.pixels.shape), defects=list(defects))

    def _add(self, canvas: Canvas, graft: Graft, label: int, rng: np.random.Generator) -> bool:
        host, added, options = Host(canvas), 0, self.options
        wanted = rng.integers(1, options.most + 1)
        for _ in range(options.tries):
            stretch = np.diag(
                (1 + options.scale) ** (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 2))
            )
            new = warped(
                graft, self.symmetry.draw(rng) @ stretch, options.elastic * rng.random(), rng
            )
            if not new.mask.any():
                continue
            weights = surroundings(new, 0.5)
            tolerance = _tolerance(new, weights)
            site = host.find(new, weights, tolerance / 2, rng)
            if site and site.misfit <= tolerance:
                added += self._blend(host, new, site, label, rng)
            if added == wanted or (
                added
                and canvas.all_defects.share + added * graft.mask.sum() / math.prod(canvas.size)
                > 2 * CROWDED
            ):
                break
        if added:
            canvas.made_from[:0] = graft.ids
        return added > 0

    def _blend(
        self, host: Host, graft: Graft, site: Site, label: int, rng: np.random.Generator
    ) -> bool:
        canvas, under = host.canvas, host.window(site.left, site.top, graft.size)
        distance, feather = distance_from(graft.mask), self.options.feather
        source = graft.sound if label == self.good else graft.pixels
        known = (distance > 1.5) * np.exp(-distance / graft.reach) * graft.seen
        change = relit(source, under, known, graft.reach) - under
        if label == self.good:
            # Sound surface that differs this much would be a defect without a label.
            if np.abs(change[graft.mask > 0]).mean() > 0.3 * graft.contrast:
                return False
        else:
            shown = np.average(grey(np.abs(change)), weights=graft.mask)
            defect = graft.defect(label, site.left, site.top, canvas.size)
            # A gap in the part fits the backdrop perfectly, and would be no defect there.
            if defect is None or (shown < LEAST_VISIBLE * graft.contrast):
                return False
            canvas.defects.append(defect)
        opacity = (1 - (distance - 0.5) / (feather + 0.5)).clip(0, 1) * np.maximum(
            graft.seen, graft.mask
        )
        strength = host.exposure * (1 + self.options.contrast) ** rng.uniform(-1, 1)
        canvas.change(site.left, site.top, change * (opacity * np.float32(strength))[..., None])
        return True


def _telling(donor: Canvas, label: int) -> list[Defect]:
    """Without the specks that a mask's ragged edge leaves beside a defect."""
    mine = [item for item in donor.defects if item.label == label]
    largest = max((item.area for item in mine), default=0)
    return [item for item in mine if item.area >= 0.1 * largest]


def _tolerance(graft: Graft, weights: Array) -> float:
    """A place must share most of the surroundings' structure, or do as well as the best seen."""
    look = grey(graft.sound)
    structure = np.average((look - np.average(look, weights=weights)) ** 2, weights=weights)
    return ALIKE + float(np.clip(2 * graft.misfit, 0.12 * structure, 0.25 * structure))
