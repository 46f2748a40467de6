"""Mean shift with a flat kernel, on binned points."""

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import inlined, kernel, lean_kernel
from pc_perception.ops.lanes import LANES, filled, lane_sum, run_from
from pc_perception.ops.tables import transposed
from pc_perception.ops.transform import squared_length_between
from pc_perception.ops.voxels import group_by_key, sum_by_group

MAX_ITERATIONS = 20
BINS_PER_BANDWIDTH = 2
# In bandwidths: a shorter step ends a climb.
SETTLED = 0.02
# A 64-bit hash stands for a cell, in any number of dimensions.
MIX = 0x2545F4914F6CDD1D


def mean_shift(points: Tensor, bandwidth: float, weights: Tensor | None = None) -> Tensor:
    """The cluster of each of N × D points, numbered from 0 by falling density.

    Points move as small bins, and each bin joins the mode that it climbs to. Modes within one
    bandwidth merge into the denser.
    """
    if points.ndim != 2 or not bandwidth > 0 or not points.isfinite().all():
        raise ValueError("mean shift takes N × D finite points and a positive bandwidth")
    if len(points) == 0:
        return points.new_empty(0, dtype=torch.int64)
    points = points.detach().double()
    mass = torch.ones_like(points[:, :1]) if weights is None else weights[:, None].double()
    cells = (points * (BINS_PER_BANDWIDTH / bandwidth)).floor().long()
    bins, bin_of = group_by_key((cells * torch.full_like(cells[0], MIX).cumprod(0)).sum(dim=1))
    sums = sum_by_group(torch.hstack([points * mass, mass]), bin_of, len(bins))
    # In bandwidths, from the first point.
    centres, masses = ((sums[:, :-1] / sums[:, -1:] - points[0]) / bandwidth).float(), sums[:, -1]

    order = centres[:, 0].argsort(stable=True)
    modes, densities = climb(transposed(centres[order]), masses[order].float())
    cluster_of = torch.empty_like(order)
    cluster_of[order] = torch.from_numpy(_merge(modes.cpu().numpy(), densities.cpu().numpy())).to(
        order
    )
    return cluster_of.index_select(0, bin_of)


@twinned
@kernel
def climb(columns: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode that each of D × bins reaches, and the mass within 1 of it.

    The bins are sorted on their first axis, so only a slice of them can be within reach.
    """
    dimensions, count = columns.shape
    padded = np.zeros((dimensions + 1, count + LANES), np.float32)
    padded[:-1, :count], padded[-1, :count] = columns, masses
    modes, densities = np.ascontiguousarray(columns.T), np.zeros(count, np.float32)
    pulls = np.empty(count + LANES, np.float32)
    for seed, mode in enumerate(modes):
        for _ in range(MAX_ITERATIONS):
            start = np.searchsorted(columns[0], mode[0] - 1)
            stop = np.searchsorted(columns[0], mode[0] + 1, "right")
            densities[seed], moved = _shift(mode, padded, start, stop, pulls)
            if moved < SETTLED**2:
                break
    return modes, densities


@lean_kernel
def _shift(
    mode: np.ndarray, padded: np.ndarray, start: int, stop: int, pulls: np.ndarray
) -> tuple[float, float]:
    """Move to the mean of what is within 1. Returns its mass, and the squared step."""
    mass = filled(0)
    for first in range(start, stop, LANES):
        run, squared = run_from(first), filled(0)
        for axis in range(len(mode)):
            squared += _square(padded[axis][run] - mode[axis])
        pulls[run] = pull = torch.where(squared <= 1, padded[-1][run], 0.0)
        mass += pull
    density, moved = max(lane_sum(mass), 1e-30), 0.0
    for axis in range(len(mode)):
        total = filled(0)
        for first in range(start, stop, LANES):
            total += pulls[run_from(first)] * (padded[axis][run_from(first)] - mode[axis])
        step = lane_sum(total) / density
        mode[axis] += step
        moved += step**2
    return density, moved


@inlined
def _square(value: Tensor) -> Tensor:
    return value * value


@kernel
def _merge(modes: np.ndarray, densities: np.ndarray) -> np.ndarray:
    cluster_of, leaders = np.empty(len(modes), np.int64), np.empty_like(modes)
    count = 0
    for seed in np.argsort(-densities, kind="mergesort"):
        cluster = 0
        while cluster < count and squared_length_between(modes[seed], leaders[cluster]) > 1:
            cluster += 1
        if cluster == count:
            leaders[count] = modes[seed]
            count += 1
        cluster_of[seed] = cluster
    return cluster_of
