"""The shape of what lies around each voxel, for the parts that have no convolution to see it."""

import numpy as np

from pc_perception.ops.jit import kernel
from pc_perception.ops.voxels import TAP_BITS, sum_by_group
from pc_perception.segmentation.pyramid import Level, Pyramid

SHAPE_FEATURES = 8
FEATURES_PER_LEVEL = SHAPE_FEATURES + 3


def describe_surroundings(pyramid: Pyramid, voxel_size: float) -> np.ndarray:
    """At each level, the shape of the neighbourhood and the voxel's place in it."""
    centres = xyz = pyramid.centres.numpy()
    ancestor, columns = np.arange(len(xyz)), []
    for depth, level in enumerate(pyramid.levels):
        shapes, means = local_shapes(centres, level)
        place = (xyz - means.take(ancestor, axis=0)) * (2 / (voxel_size * 2**depth))
        columns += [shapes.take(ancestor, axis=0), place]
        parent_of = level.parent_of.numpy()
        children = np.bincount(parent_of).astype(np.float32)
        centres = sum_by_group(centres, parent_of, len(children)) / children[:, None]
        ancestor = parent_of.take(ancestor)
    return np.hstack(columns)


def local_shapes(centres: np.ndarray, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Over each 3×3×3 neighbourhood: the covariance, its volume and the occupancy; and the mean.

    A plane's covariance stands for its normal, with no sign to choose and no eigenvector to find.
    """
    return _shapes(centres, level.neighbours[0].numpy(), level.neighbours[1].numpy())


@kernel
def _shapes(
    centres: np.ndarray, starts: np.ndarray, entries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shapes, means = np.empty((len(centres), SHAPE_FEATURES), np.float32), np.zeros_like(centres)
    for voxel, mean in enumerate(means):
        around = entries[starts[voxel] : starts[voxel + 1]]
        for entry in around:
            for axis in range(3):
                mean[axis] += centres[entry >> TAP_BITS, axis] / len(around)
        xx = yy = zz = xy = xz = yz = 0.0
        for entry in around:
            other = centres[entry >> TAP_BITS]
            x, y, z = other[0] - mean[0], other[1] - mean[1], other[2] - mean[2]
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        volume = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
        scale = 3 / (xx + yy + zz + 1e-9)
        for column, value in enumerate((xx, yy, zz, xy, xz, yz, 2 * abs(volume) ** (1 / 3))):
            shapes[voxel, column] = value * scale
        shapes[voxel, -1] = len(around) / 9
    return shapes, means
