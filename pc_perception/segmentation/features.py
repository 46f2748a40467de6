"""What the network is told about each voxel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.cloud import Cloud
from pc_perception.ops.dispatch import formula
from pc_perception.ops.jit import inlined
from pc_perception.ops.lanes import runs
from pc_perception.ops.tables import transposed
from pc_perception.ops.voxels import SCENE_SHIFT, Groups, group_moments, sum_by_group

ANCESTORS = 4
# In voxels. It keeps the ground off the cell borders at every level, so road and kerb share a cell.
GRID_OFFSET = 0.0, 0.0, 10.5
OWN_FEATURES = 15
FEATURES = OWN_FEATURES + 2 * ANCESTORS


def colours(features: np.ndarray) -> np.ndarray:
    """Red, green and blue from 0 to 1, out of the features. Intensity is a grey."""
    bright, redder, bluer = features[:, 8] / 4, features[:, 10] / 8, features[:, 11] / 8
    green = bright - (redder + bluer) / 3
    return np.column_stack([green + redder, green, green + bluer])


class Description(NamedTuple):
    """The last axis runs over the voxels."""

    features: Tensor
    points: Tensor
    centre: Tensor
    bright: Tensor


def describe_voxels(
    scenes: Sequence[Cloud], xyz: Tensor, voxels: Groups, size: float, use_colour: bool
) -> Description:
    """From each voxel's own points."""
    keys, voxel_of = voxels
    count, centre, spread = group_moments(xyz, voxel_of, len(keys))
    looks = [_looks(scene, use_colour) for scene in scenes]
    is_lit = xyz.new_tensor([has for has, _ in looks]).index_select(0, keys >> SCENE_SHIFT)
    per_point = torch.from_numpy(np.concatenate([values for _, values in looks])).to(xyz.device)
    _, look, look_spread = group_moments(per_point, voxel_of, len(keys))
    tint = look[1:] if use_colour else xyz.new_zeros(2, len(keys))
    features = xyz.new_zeros(FEATURES, len(keys))
    _describe(count, centre, spread[2], look[0], look_spread[0], is_lit, tint, size, features)
    return Description(features, count, centre, look[0])


def with_ancestors(
    own: Description, parents: Sequence[Groups], size: float
) -> tuple[Tensor, Tensor]:
    """A row of features and a centre for each voxel. `parents` are those of each level."""
    features, count, centre, bright = own
    totals, ancestor = torch.stack([count, count * centre[2], count * bright], dim=1), None
    for index, (keys, parent_of) in enumerate(parents[:ANCESTORS]):
        totals = sum_by_group(totals, parent_of, len(keys))
        ancestor = parent_of if ancestor is None else parent_of.index_select(0, ancestor)
        _compare(ancestor, totals, centre[2], bright, size, features[OWN_FEATURES + 2 * index :])
    return transposed(features), transposed(centre)


def _looks(scene: Cloud, use_colour: bool) -> tuple[float, np.ndarray]:
    """Whether it has any, and each point's: intensity, or luminance and how red and blue it is."""
    if use_colour and scene.rgb is not None:
        red, green, blue = (channel * np.float32(1 / 255) for channel in scene.rgb.T)
        return 1, np.column_stack([(red + green + blue) / 3, red - green, blue - green])
    if not use_colour and scene.intensity is not None:
        return 1, scene.intensity[:, None]
    return 0, np.zeros((len(scene), 3 if use_colour else 1), np.float32)


@formula
def _describe(
    count: Tensor,
    centre: Tensor,
    height_spread: Tensor,
    bright: Tensor,
    bright_spread: Tensor,
    is_lit: Tensor,
    tint: Tensor,
    size: float,
    out: Tensor,
) -> None:
    for voxel in runs(len(count)):
        x, y, z = centre[0][voxel], centre[1][voxel], centre[2][voxel]
        distance = torch.sqrt(x * x + y * y) + 1e-3
        for axis in range(3):
            cells = centre[axis][voxel] / size + GRID_OFFSET[axis]
            out[axis][voxel] = 2 * (cells - torch.floor(cells)) - 1
        out[3][voxel] = _amplified(z / size)
        out[4][voxel] = z / (15 * size)
        out[5][voxel] = torch.sqrt(distance / (50 * size))
        out[6][voxel], out[7][voxel] = x / distance, y / distance
        out[8][voxel] = 4 * bright[voxel]
        out[9][voxel] = is_lit[voxel]
        out[10][voxel], out[11][voxel] = 8 * tint[0][voxel], 8 * tint[1][voxel]
        out[12][voxel] = _amplified(12 / size * height_spread[voxel])
        out[13][voxel] = 10 * bright_spread[voxel]
        out[14][voxel] = 1.0 * (count[voxel] == 1)


@formula
def _compare(
    ancestor: Tensor, totals: Tensor, height: Tensor, bright: Tensor, size: float, out: Tensor
) -> None:
    """Height and brightness against the means of a larger voxel."""
    for voxel in runs(len(ancestor)):
        which = ancestor[voxel]
        count = totals[:, 0][which]
        out[0][voxel] = _amplified(8 / size * (height[voxel] - totals[:, 1][which] / count))
        out[1][voxel] = 6 * (bright[voxel] - totals[:, 2][which] / count)


@inlined
def _amplified(value: Tensor) -> Tensor:
    """Steep near 0, so that a kerb shows, and flat far out, so that a wall does not drown it."""
    return 4 * value / (3 + abs(value))
