"""Turns levelled clouds into what the backbone reads: voxels at several sizes, with features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from pc_perception.cloud import Cloud
from pc_perception.ops import voxels
from pc_perception.ops.jit import kernel
from pc_perception.ops.sparse_conv import LinkTensors

ANCESTORS = 4
# In voxels. It keeps the ground off the cell borders at every level, so road and kerb share a cell.
GRID_OFFSET = 0.0, 0.0, 10.5
# The columns that are summed over each voxel's points. Brightness is intensity, or else luminance.
COUNT, X, Y, Z, Z_SQUARED, BRIGHT, BRIGHT_SQUARED, HAS_BRIGHT, REDDER, BLUER = range(10)
OWN_FEATURES = 15
FEATURES = OWN_FEATURES + 2 * ANCESTORS


class Level(NamedTuple):
    neighbours: LinkTensors
    down: LinkTensors
    """To the next coarser level."""
    up: LinkTensors
    """Back from it."""
    parent_of: Tensor


class Pyramid(NamedTuple):
    """One or more scenes. The tensors here have a row for each voxel of the finest level."""

    features: Tensor
    centres: Tensor
    """The mean of each voxel's points."""
    scene_of: Tensor
    scene_sizes: Tensor
    """The voxels in each scene."""
    levels: list[Level]

    def to(self, device: torch.device) -> Pyramid:
        return tree_map_only(Tensor, lambda tensor: tensor.to(device, non_blocking=True), self)


def build_pyramid(
    scenes: Sequence[Cloud], voxel_size: float, depth: int, use_colour: bool
) -> tuple[Pyramid, np.ndarray]:
    """The pyramid, and the voxel of each point, with the scenes end to end."""
    keys_per_scene = [
        voxels.voxel_keys(scene.xyz, voxel_size, GRID_OFFSET) | index << voxels.SCENE_SHIFT
        for index, scene in enumerate(scenes)
    ]
    keys, voxel_of = voxels.group_by_key(np.concatenate(keys_per_scene))
    scene_of = keys >> voxels.SCENE_SHIFT

    sums = [np.zeros((len(keys), BLUER + 1))]
    ends = np.cumsum([len(scene) for scene in scenes])
    for scene, its_voxels in zip(scenes, np.split(voxel_of, ends[:-1]), strict=True):
        rgb = scene.rgb if use_colour else None
        _add_points(sums[0], its_voxels, scene.xyz, None if use_colour else scene.intensity, rgb)

    levels, ancestor = [], np.arange(len(scene_of))
    ancestor_means = np.zeros((ANCESTORS, len(scene_of), 2), np.float32)
    for index in range(depth):
        parents, down, up = voxels.coarsen(keys)
        levels.append(
            (tuple(voxels.neighbour_links(keys)), tuple(down), tuple(up), parents.group_of)
        )
        keys = parents.keys
        if index < ANCESTORS:
            sums.append(voxels.sum_by_group(sums[-1], parents.group_of, len(keys)))
            ancestor = parents.group_of.take(ancestor)
            means = sums[-1][:, [Z, BRIGHT]] / sums[-1][:, :1]
            means.astype(np.float32).take(ancestor, axis=0, out=ancestor_means[index])

    features, centres = _describe(sums[0], ancestor_means, voxel_size)
    scene_sizes = np.bincount(scene_of, minlength=len(scenes))
    arrays = features, centres, scene_of, scene_sizes, [Level(*level) for level in levels]
    return Pyramid(*tree_map_only(np.ndarray, torch.from_numpy, arrays)), voxel_of


@kernel
def _add_points(
    sums: np.ndarray,
    voxel_of: np.ndarray,
    xyz: np.ndarray,
    intensity: np.ndarray | None,
    rgb: np.ndarray | None,
) -> None:
    for point, voxel in enumerate(voxel_of):
        total, z, bright = sums[voxel], np.float64(xyz[point, 2]), 0.0
        if intensity is not None:
            bright = np.float64(intensity[point])
            total[HAS_BRIGHT] += 1
        if rgb is not None:
            red, green, blue = rgb[point, 0] / 255, rgb[point, 1] / 255, rgb[point, 2] / 255
            bright = (red + green + blue) / 3
            total[HAS_BRIGHT] += 1
            total[REDDER] += red - green
            total[BLUER] += blue - green
        total[COUNT] += 1
        total[X] += xyz[point, 0]
        total[Y] += xyz[point, 1]
        total[Z] += z
        total[Z_SQUARED] += z * z
        total[BRIGHT] += bright
        total[BRIGHT_SQUARED] += bright * bright


@kernel
def _describe(
    sums: np.ndarray, ancestor_means: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """No feature counts points, so a densified cloud reads much like the measured one."""
    features = np.empty((len(sums), FEATURES), np.float32)
    centres = np.empty((len(sums), 3), np.float32)
    for voxel in range(len(sums)):
        total, row = sums[voxel], features[voxel]
        share = 1 / total[COUNT]
        x, y, z, bright = (
            total[X] * share,
            total[Y] * share,
            total[Z] * share,
            total[BRIGHT] * share,
        )
        centres[voxel, 0], centres[voxel, 1], centres[voxel, 2] = x, y, z
        distance = np.sqrt(x * x + y * y) + 1e-3
        for axis in range(3):
            cells = centres[voxel, axis] / size + GRID_OFFSET[axis]
            row[axis] = 2 * (cells - np.floor(cells)) - 1
        row[3] = _amplified(z / size)
        row[4] = z / (15 * size)
        row[5] = np.sqrt(distance / (50 * size))
        row[6], row[7] = x / distance, y / distance
        row[8] = 4 * bright
        row[9] = total[HAS_BRIGHT] * share
        row[10], row[11] = 8 * total[REDDER] * share, 8 * total[BLUER] * share
        row[12] = _amplified(12 / size * np.sqrt(max(total[Z_SQUARED] * share - z * z, 0)))
        row[13] = 10 * np.sqrt(max(total[BRIGHT_SQUARED] * share - bright * bright, 0))
        row[14] = total[COUNT] == 1
        for index in range(ANCESTORS):
            column = OWN_FEATURES + 2 * index
            row[column] = _amplified(8 / size * (z - ancestor_means[index, voxel, 0]))
            row[column + 1] = 6 * (bright - ancestor_means[index, voxel, 1])
    return features, centres


@kernel
def _amplified(value: float) -> float:
    """Steep near 0, so that a kerb shows, and flat far from it, so that a wall does not drown it."""
    return 4 * value / (3 + abs(value))
