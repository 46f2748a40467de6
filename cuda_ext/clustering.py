"""The twin of `pc_perception.ops.clustering`."""

import torch
from torch import Tensor

from pc_perception.ops.clustering import MAX_ITERATIONS, SETTLED

# Pairs of a seed and a bin that are in memory at once.
MOST_PAIRS = 1 << 26


def climb(columns: Tensor, masses: Tensor) -> tuple[Tensor, Tensor]:
    """Every seed climbs all the way. Double precision, because distances come from products."""
    bins = columns.T.double()
    parts = [_climb(seeds, bins, masses) for seeds in bins.split(MOST_PAIRS // len(bins) + 1)]
    modes, densities = (torch.cat(each).float() for each in zip(*parts, strict=True))
    return modes, densities


def _climb(modes: Tensor, bins: Tensor, masses: Tensor) -> tuple[Tensor, Tensor]:
    for _ in range(MAX_ITERATIONS):
        pulls = (torch.cdist(modes, bins) <= 1) * masses.double()
        densities = pulls.sum(dim=1, keepdim=True)
        before, modes = modes, torch.where(densities > 0, pulls @ bins / densities, modes)
        if (modes - before).norm(dim=1).max() < SETTLED:
            break
    return modes, densities[:, 0]
