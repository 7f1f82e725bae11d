"""Chooses which defects a photo gets, how large and where."""

import json
import math
from dataclasses import asdict
from pathlib import Path

from defaug import Canvas, Context, EditorModel, Images, InputError
from defaug_plugins.generators.album import Album
from defaug_plugins.generators.procedural.kinds import PAINTERS
from defaug_plugins.generators.procedural.options import Procedural, clean_photos
from defaug_plugins.generators.procedural.patch import Patch
from defaug_plugins.generators.procedural.scene import Product, Scene
from defaug_plugins.generators.procedural.shapes import Rng

FILE = "product.json"
TRIES, SURVEYED, SHORTEST = 10, 16, 4


class ProceduralModel(EditorModel):
    def __init__(self, options: Procedural) -> None:
        super().__init__()
        self.options = options
        self.album, self.product, self.good = Album(), Product(), 0

    def fit(self, images: Images, context: Context) -> None:
        self.good, clean = clean_photos(images)
        self.album = Album()
        self.album.add_some(self.good, clean, self.options.photos)
        self.product = Product.of([p.canvas() for p in self.album.photos(self.good)[:SURVEYED]])

    def edit(self, canvas: Canvas, label: int, rng: Rng) -> bool:
        if label == self.good:
            # A defect changes nothing but itself, so there is no seam to teach as harmless.
            return True
        if min(canvas.size) < 2 * SHORTEST:
            return False
        scene, drawn = Scene(canvas, self.product), 0
        wanted = rng.choice([1, 2, 3], p=[0.55, 0.3, 0.15])
        for attempt in range(TRIES):
            drawn += self._draw(scene, label, rng)
            if drawn == wanted or (drawn and attempt >= wanted):
                break
        return drawn > 0

    def _draw(self, scene: Scene, label: int, rng: Rng) -> bool:
        kind = self.options.kinds[rng.integers(len(self.options.kinds))]
        site = scene.edge_site(rng) if kind == "chip" else scene.surface_site(rng)
        if site is None:
            return False
        painter, (least, most) = PAINTERS[kind], self.options.size
        # On a small part, the largest defects would swallow it.
        room = 0.7 * math.sqrt(scene.part.mean())
        if self.product.is_two_tone and kind not in ("scratch", "crack"):
            room /= 3  # A large patch of one tone would pass for part of the pattern.
        most = max(least, min(most, room))
        low, high = painter.sizes
        share = least * (most / least) ** rng.triangular(low, high - (high - low) / 4, high)
        length = max(SHORTEST, share * math.sqrt(math.prod(scene.canvas.size)))
        painter.draw(patch := Patch(scene, site, length, painter.finest, rng), rng)
        return patch.apply(label, self.options.strength)

    def make(self, label: int, rng: Rng) -> Canvas:
        photos = self.album.photos(self.good)
        order: list[int] = rng.permutation(len(photos)).tolist()
        for index in order * TRIES:
            if self.edit(canvas := photos[index].canvas(), label, rng):
                return canvas
        raise InputError(
            f"procedural: no good photo has a place for {' or '.join(self.options.kinds)}. "
            "A chip needs an edge in view. Add other kinds, or widen size."
        )

    def save(self, folder: Path) -> None:
        self.album.save(folder)
        (folder / FILE).write_text(json.dumps(asdict(self.product)), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.album.load(folder)
        self.product = Product(**json.loads((folder / FILE).read_text(encoding="utf-8")))
        [self.good] = self.album.labels
