"""Sparse voxel grids: which voxels are occupied, and how they link up within and across levels.

A voxel is one int64 key, `scene | x | y | z`, so sorted keys run along z, then y, then x.
Arrays give arrays, and tensors give tensors on their own device.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import inlined, kernel
from pc_perception.ops.lanes import lane_count, run_from

AXIS_BITS = 16
AXIS_MASK = (1 << AXIS_BITS) - 1
CENTRE = 1 << (AXIS_BITS - 1)
STEP_X, STEP_Y = 1 << 2 * AXIS_BITS, 1 << AXIS_BITS
SCENE_SHIFT = 3 * AXIS_BITS
# Cells this near the grid's border stay empty, so that no neighbour wraps round.
MARGIN = 64
REACH = 32_000
TAP_BITS = 5
TAP_MASK = (1 << TAP_BITS) - 1


class Links(NamedTuple):
    """For each output voxel, the input voxels that feed it and the kernel tap that each uses.

    Voxel v owns `entries[starts[v]:starts[v + 1]]`, by ascending tap. An entry is
    `input << TAP_BITS | tap`. Most of a 3×3×3 neighbourhood is empty, and costs nothing this way.
    """

    starts: Any
    entries: Any


class Groups(NamedTuple):
    """Items grouped by equal key."""

    keys: Any
    """One for each group, ascending."""
    group_of: Any
    """One for each item."""


def voxelise(xyz: Any, size: float) -> Groups:
    """The occupied voxels of N × 3 points, and each point's."""
    if xyz.ndim != 2 or xyz.shape[1] != 3 or not size > 0:
        raise ValueError("voxels take N × 3 points and a positive size")
    if len(xyz) and not abs(xyz).max() < REACH * size:
        raise ValueError(f"the points must be finite, and within {REACH:,} voxels of the origin")
    return group_by_key(voxel_keys(xyz, float(size), (0.0, 0.0, 0.0)))


@twinned
@kernel
def voxel_keys(xyz: np.ndarray, size: float, offset: tuple[float, float, float]) -> np.ndarray:
    """Points beyond the grid, a little over `REACH` voxels from the origin, land on its border."""
    keys = np.empty(len(xyz), np.int64)
    for point in range(len(xyz)):
        key = 0
        for axis in range(3):
            cell = xyz[point, axis] / size + offset[axis] + CENTRE
            key = key << AXIS_BITS | int(min(max(cell, MARGIN), AXIS_MASK - MARGIN))
        keys[point] = key
    return keys


@twinned
def group_by_key(keys: np.ndarray) -> Groups:
    """As `np.unique(keys, return_inverse=True)`, but only the distinct keys get sorted."""
    distinct, first_seen = _hash_groups(keys)
    order = np.argsort(distinct)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return Groups(distinct[order], rank.take(first_seen))


@kernel
def _hash_groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bits = int(np.log2(len(keys) + 1)) + 2
    table = np.full(1 << bits, -1, np.int32)
    distinct = np.empty_like(keys)
    group_of = np.empty(len(keys), np.int32)
    count = 0
    for item, key in enumerate(keys):
        slot = (key * 0x5851F42D4C957F2D >> 64 - bits) & len(table) - 1
        while table[slot] >= 0 and distinct[table[slot]] != key:
            slot = (slot + 1) & len(table) - 1
        if table[slot] < 0:
            table[slot], distinct[count] = count, key
            count += 1
        group_of[item] = table[slot]
    return distinct[:count], group_of


@twinned
@kernel
def sum_by_group(values: np.ndarray, group_of: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros((groups, values.shape[1]), values.dtype)
    for item, group in enumerate(group_of):
        for column in range(values.shape[1]):
            sums[group, column] += values[item, column]
    return sums


@twinned
@kernel
def group_moments(
    values: np.ndarray, group_of: np.ndarray, groups: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's count, and the mean and standard deviation of each column, as columns × groups.

    Sums are in double precision, so that the order of the items does not show.
    """
    count, columns = np.zeros(groups, np.float32), values.shape[1]
    for group in group_of:
        count[np.uint32(group)] += 1
    mean, deviation = (
        np.empty((columns, groups), np.float32),
        np.empty((columns, groups), np.float32),
    )
    sums = np.empty((groups, 2))
    for column in range(columns):
        sums[:] = 0
        for item in range(len(group_of)):
            value, group = np.float64(values[item, column]), np.uint32(group_of[item])
            sums[group, 0] += value
            sums[group, 1] += value * value
        for group in range(groups):
            mean[column, group] = middle = sums[group, 0] / count[group]
            deviation[column, group] = np.sqrt(max(sums[group, 1] / count[group] - middle**2, 0))
    return count, mean, deviation


@twinned
@kernel
def neighbour_links(keys: np.ndarray) -> Links:
    """Link each voxel to its 3×3×3 neighbourhood. The keys are sorted, so cursors only advance."""
    starts = np.zeros(len(keys) + 1, np.int32)
    entries = np.empty(27 * len(keys) + 4, np.int32)
    padded = np.append(keys, np.full(8, np.iinfo(np.int64).max))
    cursors, steps = np.zeros(9, np.int64), np.arange(4)
    count = 0
    for voxel, key in enumerate(keys):
        for column in range(9):
            lowest = key + (column // 3 - 1) * STEP_X + (column % 3 - 1) * STEP_Y - 1
            other = cursors[column]
            while padded[np.uint64(other + 7)] < lowest:
                other += 8
            other += lane_count(padded[run_from(other, 8)] < lowest)
            cursors[column] = other
            # The next four are written whether or not they count: a branch would cost more.
            height = padded[run_from(other, 4)] - lowest
            inputs = steps[run_from(0, 4)] + other
            entries[run_from(count, 4)] = inputs * (1 << TAP_BITS) + 3 * column + height
            count += lane_count(height <= 2)
        starts[voxel + 1] = count
    # A view would hold on to all of the spare room, which each frame would fault in anew.
    return Links(starts, entries[:count].copy())


def as_graph(links: Links) -> csr_array:
    """Links within one level, as a matrix of ones."""
    ones, voxels = np.ones(len(links.entries), np.float32), len(links.starts) - 1
    return csr_array((ones, links.entries >> TAP_BITS, links.starts), (voxels, voxels))


def connected_parts(xyz: np.ndarray, size: float) -> np.ndarray:
    """Each point's part, numbered from 0. A part's voxels of that size hang together."""
    keys, voxel_of = group_by_key(voxel_keys(xyz, size, (0.0, 0.0, 0.0)))
    return connected_components(as_graph(neighbour_links(keys)))[1][voxel_of]


def coarsen(keys: Any) -> tuple[Groups, Links, Links]:
    """The voxels of twice the size, with links from children to parents and back."""
    lowest_bits = STEP_X | STEP_Y | 1
    position = keys & (1 << SCENE_SHIFT) - 1
    parents = group_by_key(keys - position | (position & ~lowest_bits) >> 1)
    return parents, *family_links(keys, parents.group_of, len(parents.keys))


@inlined
def octant_of(key: Any) -> Any:
    """Which of its parent's eight children a voxel is."""
    return (key >> 2 * AXIS_BITS & 1) * 4 + (key >> AXIS_BITS & 1) * 2 + (key & 1)


@twinned
@kernel
def family_links(keys: np.ndarray, parent_of: np.ndarray, parents: int) -> tuple[Links, Links]:
    starts = np.zeros(parents + 1, np.int32)
    starts[1:] = np.cumsum(np.bincount(parent_of, minlength=parents))
    free = starts.copy()
    down, up = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for child, parent in enumerate(parent_of):
        octant = octant_of(keys[child])
        down[free[parent]] = child << TAP_BITS | octant
        free[parent] += 1
        # Reversed, as a neighbour's tap is when seen from the other side.
        up[child] = parent << TAP_BITS | 7 - octant
    return Links(starts, down), Links(np.arange(len(keys) + 1).astype(np.int32), up)
