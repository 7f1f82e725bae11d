"""The report's photos, within a budget of bytes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, permutations, zip_longest

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from defaug.measure.decision import Judged
from defaug.parts.grouping import likeness_of
from defaug.pictures import grid
from defaug.plan.plan import Plan
from defaug.report.pages import data_uri
from defaug.samples.images import Images
from defaug.samples.sample import Sample

MARKUP_BYTES = 150
MOST_SYNTHETIC = 3000
MOST_PAIRS, PAIR_SIDE = 6, 384


@dataclass(frozen=True)
class Card:
    picture: str
    heading: str
    caption: str


@dataclass(frozen=True)
class Gallery:
    cards: list[Card]
    total: int


def within(budget: int, total: int, cards: Iterable[Card]) -> Gallery:
    kept = []
    for card in cards:
        # Escaping can make a character six times as long.
        budget -= len(card.picture) + 6 * len(card.heading + card.caption) + MARKUP_BYTES
        if budget < 0:
            break
        kept.append(card)
    return Gallery(kept, total)


def _side(budget: int, pictures: int) -> int:
    """Thumbnails shrink as their number grows. A pixel takes up to about 0.4 bytes."""
    return max(32, min(192, int((max(0, budget / max(1, pictures) - 700) / 0.4) ** 0.5)))


def misclassified(judged: Judged, budget: int) -> Gallery:
    test, decided = judged.images, judged.decided
    wrong = (decided != test.labels).nonzero()[:, 0].tolist()
    side = _side(budget, len(wrong))

    def card(index: int) -> Card:
        row = test.rows[index]
        heading = f"{test.classes[row.label]} taken for {test.classes[int(decided[index])]}"
        picture = data_uri(grid(test.source(index, _fitted).pixels, 1), side)
        return Card(picture, heading, row.photo.path.name if row.photo else row.id)

    return within(budget, len(wrong), map(card, wrong))


def alike_across(plan: Plan) -> list[tuple[Card, Card]]:
    """The test photos that most resemble a training photo, each beside that photo."""
    photos = plan.sides.photos
    rows = [photos.frames[photo] for photo in photos.shots]
    splits = [
        ({row.photo for row in one.sides.test.rows}, {row.photo for row in one.sides.train.rows})
        for one in plan.folds or [plan]
    ]
    if not any(tested for tested, _ in splits):
        return []

    def card(row: Sample, heading: str) -> Card:
        assert row.photo
        pixels = photos.with_rows([row]).source(0, _fitted).pixels
        caption = f"{row.photo.label}: {photos.shots[row.photo].name}"
        return Card(data_uri(grid(pixels, 1), PAIR_SIDE), heading, caption)

    alike = likeness_of(list(photos.shots.values()))
    pairs, shown = [], set[Sample]()
    for pair in chain(alike.copies, alike.repeats, alike.partial, alike.near_misses):
        for one, other in permutations(rows[index] for index in pair):
            is_across = any(one.photo in test and other.photo in train for test, train in splits)
            if is_across and shown.isdisjoint((one, other)):
                shown |= {one, other}
                pairs.append((card(one, "Tested"), card(other, "Trained on")))
        if len(pairs) == MOST_PAIRS:
            break
    return pairs


def _fitted(height: int, width: int) -> tuple[int, int]:
    scale = min(1, PAIR_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def synthetic_pairs(images: Images, names: Mapping[Sample, str], budget: int) -> Gallery:
    """Each generated image beside its class's nearest training photo. Classes take turns."""
    made = images.of_origin("generated")
    side = _side(budget, 2 * len(made))

    def cards_of(label: int) -> Iterator[Card]:
        mine = made.of_class(label)
        real = images.where(lambda row: row.origin == "real" and row.label == label)
        if not (len(mine) and len(real)):
            return
        mine = mine.take(range(min(len(mine), MOST_SYNTHETIC)))
        nearest = torch.cdist(_thumbnails(mine), _thumbnails(real)).argmin(1).tolist()
        for index, row in enumerate(mine.rows):
            pair = torch.cat([mine.batch([index]).pixels, real.batch([nearest[index]]).pixels])
            name = names[row].partition("/")[2]
            yield Card(data_uri(grid(pair, 2), 2 * side + 2), images.classes[label], name)

    turns = zip_longest(*map(cards_of, range(len(images.classes))))
    return within(budget, len(made), filter(None, chain.from_iterable(turns)))


def _thumbnails(images: Images) -> Tensor:
    small = [
        interpolate(batch.pixels, (32, 32), mode="area")
        for batch in images.batches(annotated=False)
    ]
    return torch.cat(small).flatten(1)
