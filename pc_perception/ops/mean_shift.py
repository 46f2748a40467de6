"""Mean shift with a flat kernel, on binned points."""

import numpy as np

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_length_between
from pc_perception.ops.voxels import group_by_key, sum_by_group

MAX_ITERATIONS = 20
BINS_PER_BANDWIDTH = 2


def mean_shift(points: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """The cluster of each point, numbered from 0 by falling density.

    Points move as small bins, and each bin joins the mode that it climbs to. Modes within one
    bandwidth merge into the denser.
    """
    cells = np.floor(points * (BINS_PER_BANDWIDTH / bandwidth)).astype(np.int64)
    # A 64-bit hash stands for the cell, in any number of dimensions.
    keys = np.zeros(len(points), np.int64)
    for column in cells.T:
        keys = (keys + column) * 0x2545F4914F6CDD1D
    bins, bin_of = group_by_key(keys)
    sums = sum_by_group(np.column_stack([points * weights[:, None], weights]), bin_of, len(bins))
    centres, masses = sums[:, :-1] / sums[:, -1:], sums[:, -1]

    order = np.argsort(centres[:, 0], kind="stable")
    modes, densities = _climb(centres[order], masses[order], bandwidth)
    cluster_of = np.empty(len(bins), np.int64)
    cluster_of[order] = _merge(modes, densities, bandwidth)
    return cluster_of[bin_of]


@kernel
def _climb(
    centres: np.ndarray, masses: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """`centres` is sorted on its first axis, so only a slice of it can be within reach."""
    modes, densities = centres.copy(), np.zeros(len(centres))
    first_axis, total = centres[:, 0].copy(), np.empty(centres.shape[1])
    for seed, mode in enumerate(modes):
        for _ in range(MAX_ITERATIONS):
            total[:], density = 0, 0.0
            start = np.searchsorted(first_axis, mode[0] - bandwidth)
            for other in range(start, np.searchsorted(first_axis, mode[0] + bandwidth, "right")):
                if squared_length_between(mode, centres[other]) <= bandwidth**2:
                    density += masses[other]
                    for axis in range(len(total)):
                        total[axis] += masses[other] * centres[other, axis]
            if density == 0:
                break
            total /= density
            moved = squared_length_between(mode, total)
            mode[:], densities[seed] = total, density
            if moved < (0.02 * bandwidth) ** 2:
                break
    return modes, densities


@kernel
def _merge(modes: np.ndarray, densities: np.ndarray, bandwidth: float) -> np.ndarray:
    cluster_of, leaders = np.empty(len(modes), np.int64), np.empty_like(modes)
    count = 0
    for seed in np.argsort(-densities, kind="mergesort"):
        cluster = 0
        while (
            cluster < count and squared_length_between(modes[seed], leaders[cluster]) > bandwidth**2
        ):
            cluster += 1
        if cluster == count:
            leaders[count] = modes[seed]
            count += 1
        cluster_of[seed] = cluster
    return cluster_of
