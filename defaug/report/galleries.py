"""The report's photos, within a budget of bytes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from defaug.data.write import file_names
from defaug.pictures import grid
from defaug.report.pages import data_uri
from defaug.samples.images import Images

MARKUP_BYTES = 150
MOST_SYNTHETIC = 3000


@dataclass(frozen=True)
class Card:
    picture: str
    heading: str
    caption: str


@dataclass(frozen=True)
class Gallery:
    cards: list[Card]
    total: int


def _within(budget: int, total: int, cards: Iterable[Card]) -> Gallery:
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


def misclassified(test: Images, decided: Tensor, budget: int) -> Gallery:
    wrong = (decided != test.labels).nonzero()[:, 0].tolist()
    side = _side(budget, len(wrong))

    def card(index: int) -> Card:
        row = test.rows[index]
        heading = f"{test.classes[row.label]} taken for {test.classes[int(decided[index])]}"
        picture = data_uri(grid(test.batch([index]).pixels, 1), side)
        return Card(picture, heading, row.photo.path.name if row.photo else row.id)

    return _within(budget, len(wrong), map(card, wrong))


def synthetic_pairs(images: Images, budget: int) -> Gallery:
    """Each generated image beside its class's nearest training photo. Classes take turns."""
    names = dict(zip(images.rows, file_names(images), strict=True))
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
    return _within(budget, len(made), filter(None, chain.from_iterable(turns)))


def _thumbnails(images: Images) -> Tensor:
    small = [interpolate(batch.pixels, (32, 32), mode="area") for batch in images.batches()]
    return torch.cat(small).flatten(1)
