"""Which patches of a photo show its defect, and which are clean."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

SUSPECTS = 3
MOST_CLEAN_PATCHES = 20_000


@dataclass(frozen=True)
class Marks:
    """As (P,) booleans. A patch at a defect's edge, or in doubt, is in none."""

    defects: dict[int, Tensor]
    """By class."""
    clean: Tensor


def all_clean(patches: int) -> Marks:
    return Marks({}, torch.ones(patches, dtype=torch.bool))


def from_masks(masks: dict[int, Tensor], grid: tuple[int, int]) -> Marks:
    covers = {label: adaptive_avg_pool2d(mask.float(), grid) for label, mask in masks.items()}
    defects = {
        label: ((cover > 0) & (cover >= min(0.25, float(cover.max()) / 2))).flatten()
        for label, cover in covers.items()
    }
    anything = torch.stack(list(covers.values())).amax(0)
    return Marks(defects, (max_pool2d(anything, 3, 1, 1) == 0).flatten())


def from_suspicion(suspicion: Tensor, label: int) -> Marks:
    """For a defective photo without a mask: its few most suspect patches, and its better half."""
    worst = suspicion.topk(min(SUSPECTS, len(suspicion))).indices
    defect = torch.zeros_like(suspicion, dtype=torch.bool).index_fill(0, worst, True)
    return Marks({label: defect}, (suspicion < suspicion.median()) & ~defect)


def strangeness(photos: list[Tensor], clean: list[Tensor]) -> list[Tensor]:
    """Each patch's Mahalanobis distance from the clean photos' patches. A photo is (P, D)."""
    each = max(1, MOST_CLEAN_PATCHES // len(clean))
    usual = torch.cat([photo[torch.randperm(len(photo))[:each]] for photo in clean]).float()
    mean = usual.mean(0)
    covariance = (usual - mean).T @ (usual - mean) / len(usual)
    covariance.diagonal().add_(0.01 * covariance.diagonal().mean() + 1e-8)
    whiten = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
    return [((photo - mean) @ whiten).norm(dim=1) for photo in photos]
