"""One scale of the source, and the ways to match its patches and to paint with them.

A field is a (2, rows, columns) tensor of integers: for each patch of the new image, the offset to
the source's patch that it shows.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, fold, pad, unfold

NEIGHBOURS = ((0, 1), (0, -1), (1, 0), (-1, 0))
COHERENCE = 0.5
"""What a seam with one neighbour costs, in typical mismatches."""
CROWDING = 2.0
"""What each further use of a patch costs. Without it, a stretched region turns into a lattice."""


class Level:
    def __init__(self, source: Tensor, side: int, stride: int) -> None:
        self.source, self.side, self.stride = source, side, stride
        self.size = height, width = source.shape[1], source.shape[2]
        rows, columns = torch.arange(0, height, stride), torch.arange(0, width, stride)
        self.places = torch.stack(torch.meshgrid(rows, columns, indexing="ij"))
        self._last = torch.tensor([height - 1, width - 1])[:, None, None]
        self._flat = self._framed(source).flatten(1)
        self._pitch = width + side - 1
        steps = torch.arange(side)
        self._within = (steps[:, None] * self._pitch + steps).reshape(-1, 1)

    def inside(self, field: Tensor) -> Tensor:
        return (self.places + field).clamp(min=0).minimum(self._last) - self.places

    def search(self, guess: Tensor, completeness: float) -> Tensor:
        """Compare every patch with every other. It needs a stride of 1."""
        wanted, offered = self._patches(guess).T, self._patches(self.source)
        costs = torch.addmm(offered.square().sum(0), wanted, offered, alpha=-2)
        costs = costs.add_(wanted.square().sum(1, keepdim=True)).clamp_(min=0)
        # A patch that suits no place yet gets cheaper everywhere, so rare ones are not dropped.
        unused = costs.amin(0)
        best = costs.div_((unused + unused.mean() + 1e-6) ** completeness).min(1).indices
        return self.places.flatten(1)[:, best].view_as(self.places) - self.places

    def refine(self, guess: Tensor, field: Tensor, reach: int) -> Tensor:
        """Let each patch take a neighbour's offset. Long runs of one offset keep the grain."""
        wanted = self._patches(guess)
        near = [_shifted(field, *step) for step in NEIGHBOURS]
        far = [_shifted(field, reach * down, reach * across) for down, across in NEIGHBOURS]
        # One jolt for all patches, so that a whole run can take it and stay in one piece.
        jolts = [field + torch.randint(-r, r + 1, (2, 1, 1)) for r in (1, 2 * reach)]
        offers = torch.stack([self.inside(offer) for offer in (field, *far, *jolts)])
        costs = torch.stack([(self._shown(o) - wanted).square_().sum(0) for o in offers])
        seams = torch.stack([(offers != other).any(1).flatten(1) for other in near]).sum(0)
        penalties = COHERENCE * seams + CROWDING * self._crowding(offers)
        best = (costs + costs[0].mean() * penalties).min(0).indices
        return offers.gather(0, best.view_as(field[0]).expand(1, 2, -1, -1))[0]

    def paint(self, field: Tensor, softness: float) -> Tensor:
        """Average the overlapping patches, each under a bell `softness` pixels wide."""
        bell = torch.exp(-0.5 * ((torch.arange(self.side) - self.side // 2) / softness) ** 2)
        window = torch.outer(bell, bell).reshape(-1, 1)
        shown = self._shown(field).unflatten(0, (-1, len(window)))
        shown[-1] = 1  # the frame's channel is not wanted, and can sum the weights instead
        votes = (shown * window).flatten(0, 1)
        sums = fold(votes, self.size, self.side, padding=self.side // 2, stride=self.stride)
        return sums[:-1] / sums[-1]

    def _crowding(self, offers: Tensor) -> Tensor:
        """How often the first offer shows, beyond twice, the place that each offer points at."""
        rows, columns = (self.places + offers).flatten(2).unbind(1)
        index = rows * self.size[1] + columns
        uses = index[0].bincount(minlength=self.size[0] * self.size[1]).view(1, *self.size)
        density = avg_pool2d(uses.float(), self.side, 1, self.side // 2) * self.stride**2
        return (density.flatten()[index] - 2).clamp(min=0)

    def _framed(self, image: Tensor) -> Tensor:
        """Padded, with a channel that marks the padding, so that edges come from edges."""
        margins = [self.side // 2] * 4
        frame = pad(torch.zeros_like(image[:1]), margins, value=1)
        return torch.cat([pad(image, margins, mode="replicate"), frame])

    def _patches(self, image: Tensor) -> Tensor:
        return unfold(self._framed(image), self.side, stride=self.stride)

    def _shown(self, field: Tensor) -> Tensor:
        rows, columns = (self.places + field).flatten(1)
        index = (rows * self._pitch + columns + self._within).flatten()
        return torch.cat([plane.index_select(0, index) for plane in self._flat]).view(-1, len(rows))


def _shifted(field: Tensor, down: int, across: int) -> Tensor:
    _, height, width = field.shape
    rows = (torch.arange(height) + down).clamp(0, height - 1)
    return field[:, rows][:, :, (torch.arange(width) + across).clamp(0, width - 1)]
