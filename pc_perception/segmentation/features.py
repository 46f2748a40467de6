"""What the network is told about each voxel."""

from collections.abc import Sequence

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.ops.jit import kernel
from pc_perception.ops.voxels import Groups, sum_by_group

ANCESTORS = 4
# In voxels. It keeps the ground off the cell borders at every level, so road and kerb share a cell.
GRID_OFFSET = 0.0, 0.0, 10.5
# The columns that are summed over each voxel's points. Brightness is intensity, or else luminance.
COUNT, X, Y, Z, Z_SQUARED, BRIGHT, BRIGHT_SQUARED, HAS_BRIGHT, REDDER, BLUER = range(10)
OWN_FEATURES = 15
FEATURES = OWN_FEATURES + 2 * ANCESTORS


def colours(features: np.ndarray) -> np.ndarray:
    """Red, green and blue from 0 to 1, out of the features. Intensity is a grey."""
    bright, redder, bluer = features[:, 8] / 4, features[:, 10] / 8, features[:, 11] / 8
    green = bright - (redder + bluer) / 3
    return np.column_stack([green + redder, green, green + bluer])


def describe_voxels(
    scenes: Sequence[Cloud], groups: Sequence[Groups], voxel_size: float, use_colour: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's features and centre. `groups` joins points into voxels, those into parents..."""
    sums = np.zeros((len(groups[0].keys), BLUER + 1))
    ends = np.cumsum([len(scene) for scene in scenes])
    for scene, voxel_of in zip(scenes, np.split(groups[0].group_of, ends[:-1]), strict=True):
        intensity, rgb = (None, scene.rgb) if use_colour else (scene.intensity, None)
        _add_points(sums, voxel_of, scene.xyz, intensity, rgb)

    totals, ancestor = sums.take([COUNT, Z, BRIGHT], axis=1), np.arange(len(sums))
    ancestor_means = np.zeros((ANCESTORS, len(sums), 2), np.float32)
    for means, (keys, parent_of) in zip(ancestor_means, groups[1:], strict=False):
        totals, ancestor = sum_by_group(totals, parent_of, len(keys)), parent_of.take(ancestor)
        means[:] = (totals[:, 1:] / totals[:, :1]).take(ancestor, axis=0)
    return _describe(sums, ancestor_means, voxel_size)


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
    """Steep near 0, so that a kerb shows, and flat far out, so that a wall does not drown it."""
    return 4 * value / (3 + abs(value))
