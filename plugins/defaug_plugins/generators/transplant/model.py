"""The model of `transplant`: stored photos, their defects as grafts, and one edit."""

import json
import math
from dataclasses import replace
from functools import cache
from itertools import islice, starmap
from pathlib import Path

import cv2
import numpy as np

from defaug import Canvas, Context, Defect, EditorModel, Images
from defaug_plugins.generators.album import Album
from defaug_plugins.generators.transplant.blend import blend
from defaug_plugins.generators.transplant.fields import grey
from defaug_plugins.generators.transplant.graft import Graft, cut, surroundings, warped
from defaug_plugins.generators.transplant.mend import mended
from defaug_plugins.generators.transplant.options import Transplant
from defaug_plugins.generators.transplant.place import Host, Site
from defaug_plugins.generators.transplant.roles import roles
from defaug_plugins.generators.transplant.symmetry import symmetry_of

ROLES = "roles.json"
MOST_GRAFTS, HOSTS_SEARCHED = 32, 24
ALIKE, GRAIN = 0.001, 0.03
"""The misfit of two plain surfaces, and the most that a rough one may explain."""
DONORS_TRIED, HOSTS_TRIED = 6, 8
ON_A_DONOR = 0.6
CROWDED = 0.05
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
        self.symmetry, self.grafts = symmetry_of(good, self.options), {}
        hosts = cache(lambda zoom: [Host(photo, zoom) for photo in good])

        def graft(donor: Canvas, defect: Defect) -> Graft:
            # A part often repeats itself, so the donor is searched too.
            raw = cut(donor, defect)
            return mended(raw, [Host(donor, raw.zoom), *hosts(raw.zoom)], self.symmetry, rng)

        for label in sorted(set(self.album.labels) - {self.good}):
            donors = (photo.canvas() for photo in self.album.photos(label))
            marked = islice(((d, item) for d in donors for item in _telling(d, label)), MOST_GRAFTS)
            self.grafts[label] = list(starmap(graft, marked))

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
        host, added, options = Host(canvas, graft.zoom), 0, self.options
        share = graft.mask.sum() * graft.zoom**2 / math.prod(canvas.size)
        wanted = min(rng.integers(1, options.most + 1), math.ceil(CROWDED / share))
        for _ in range(options.tries):
            stretch = (1 + options.scale) ** (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 2))
            bend = options.elastic * rng.random()
            new = warped(graft, self.symmetry.draw(rng) * stretch, bend, rng)
            if not (new.mask.any() and (site := _site(host, new, rng))):
                continue
            decoy, donors = None, graft.ids
            if label == self.good:
                other = self.album.draw(label).canvas()
                if not (place := _site(searched := Host(other, new.zoom), new, rng)):
                    continue
                decoy, donors = (other, searched, place), other.made_from
            strength = (1 + options.contrast) ** rng.uniform(-1, 1)
            if blend(canvas, new, (host, site), label, options.feather, strength, decoy):
                canvas.made_from[:0] = () if added else donors
                if (added := added + 1) == wanted or decoy:
                    break
        return added > 0


def _telling(donor: Canvas, label: int) -> list[Defect]:
    """Without the specks that a mask's ragged edge leaves beside a defect."""
    mine = [item for item in donor.defects if item.label == label]
    largest = max((item.area for item in mine), default=0)
    return [item for item in mine if item.area >= 0.1 * largest]


def _site(host: Host, graft: Graft, rng: np.random.Generator) -> Site | None:
    """A place must share most of the surroundings' structure, though not their grain."""
    look, weights = grey(graft.sound), surroundings(graft, 0.5)
    structure = np.average((look - np.average(look, weights=weights)) ** 2, weights=weights)
    allowed = ALIKE + float(
        np.clip(2.5 * graft.misfit, 0.12 * structure, max(GRAIN, structure / 4))
    )
    site = host.find(graft, weights, allowed / 2, rng)
    return site if site and site.misfit <= allowed else None
