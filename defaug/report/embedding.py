"""A t-SNE map of the classifier's features."""

from dataclasses import dataclass

import numpy as np

from defaug.interfaces.models import ClassifierModel
from defaug.samples.images import Images
from defaug.samples.sample import Sample

MOST_OF_A_KIND = 150
FEWEST = 8


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    label: int
    kind: str


def feature_map(model: ClassifierModel, kinds: dict[str, Images]) -> list[Dot]:
    from sklearn.manifold import TSNE  # slow to import, and only needed here

    rows: list[Sample] = []
    owners = []
    for kind, images in kinds.items():
        share = max(1, MOST_OF_A_KIND // len(images.classes))
        for label in range(len(images.classes)):
            mine = images.of_class(label).rows
            rows += (some := mine[:: max(1, -(-len(mine) // share))])
            owners += [(label, kind)] * len(some)
    if len(owners) < FEWEST:
        return []
    table = model.features(images.with_rows(rows)).flatten(1).float().cpu().numpy()
    if not np.isfinite(table).all() or table.shape[1] < 2 or not np.ptp(table, axis=0).any():
        return []
    perplexity = min(30, len(owners) / 4)
    places = TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(table)
    places = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    return [Dot(x, y, *owner) for (x, y), owner in zip(places.tolist(), owners, strict=True)]
