"""What the generator is shown of a cloud: each point's neighbours, or whole patches."""

import numpy as np
import torch
from scipy.spatial import KDTree

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_distance
from pc_perception.upsampling.objects.generator import EDGE_FEATURES, Inputs

# An outlier's group stays within this many times its neighbours' spacing, and does not grow a blob.
LONELIEST = 2.5


def describe_points(tree: KDTree, which: np.ndarray, neighbours: int) -> Inputs:
    """One patch. Each point gets a frame on its tangent plane, in units of the local spacing.

    The model therefore need not learn that a surface is the same when turned or scaled.
    """
    near = tree.query(tree.data[which], neighbours + 1)[1]
    around = np.setdiff1d(near, which)
    framed = np.concatenate([which, around])
    near = np.concatenate([near, tree.query(tree.data[around], neighbours + 1)[1]])
    spread, spacing = _spread(tree.data, near)
    variances, axes = np.linalg.eigh(spread)
    axes = np.ascontiguousarray(axes.transpose(0, 2, 1)[:, ::-1])
    clearance = np.linalg.norm(tree.data[near[:, 1]] - tree.data[framed], axis=1)
    row_of = np.empty(tree.n, np.int64)
    row_of[framed] = np.arange(len(framed))
    rows = row_of[near[: len(which), 1:]]
    edges = _edges(tree.data[framed], rows, axes, spacing, clearance)

    features = 4 * np.sqrt(variances[: len(which)].clip(min=0))
    unit = np.minimum(spacing[: len(which)], LONELIEST * np.median(spacing[rows], axis=1))
    scaled_axes = (axes[: len(which)] * unit[:, None, None]).transpose(1, 2, 0)
    arrays = features.T, edges, scaled_axes, tree.data[which].T
    return Inputs(*(float_tensor(array[..., None]) for array in arrays))


def describe_patches(patches: np.ndarray) -> Inputs:
    """Patches × points × 3, each of which the model sees in its own unit ball."""
    centre, radius = unit_ball(patches)
    axes = np.eye(3)[:, :, None, None] * radius[:, 0, 0]
    arrays = ((patches - centre) / radius).T, np.empty((0, len(patches))), axes, centre.T
    return Inputs(*map(float_tensor, arrays))


def unit_ball(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid of … × points × 3, and the farthest point's distance from it."""
    centre = xyz.mean(axis=-2, keepdims=True, dtype=np.float64)
    return centre, np.linalg.norm(xyz - centre, axis=-1, keepdims=True).max(axis=-2, keepdims=True)


def float_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))


@kernel
def _spread(xyz: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How each point's nearer neighbours are spread about it, and the spacing of all of them."""
    spread, spacing = np.zeros((len(near), 3, 3)), np.empty(len(near))
    weights = np.empty(near.shape[1])
    for row in range(len(near)):
        point = near[row, 0]
        for rank, other in enumerate(near[row]):
            weights[rank] = squared_distance(xyz, point, other)
        # The square that each point has to itself, if they cover a disc.
        area = 2 * np.pi * weights.mean() / len(weights) + 1e-60
        spacing[row] = np.sqrt(area)
        for rank in range(len(weights)):
            weights[rank] = 1 / (1 + weights[rank] / area) ** 3
        weights /= weights.sum() * area
        for rank, other in enumerate(near[row]):
            step = _step(xyz, point, other)
            for a in range(3):
                for b in range(3):
                    spread[row, a, b] += weights[rank] * step[a] * step[b]
    return spread, spacing


@kernel
def _edges(
    xyz: np.ndarray, near: np.ndarray, axes: np.ndarray, spacing: np.ndarray, clearance: np.ndarray
) -> np.ndarray:
    """Where each neighbour lies, how it is tilted, and how crowded it is.

    It also turns each of `axes` toward the nearest neighbours, since an eigenvector has no sign.
    """
    edges = np.empty((EDGE_FEATURES, near.shape[1], len(near)), np.float32)
    steps, normals = np.empty((2, 3, near.shape[1]))
    for point, unit in enumerate(spacing[: len(near)]):
        for axis in range(3):
            a, b, c = axes[point, axis]
            for rank, other in enumerate(near[point]):
                x, y, z = _step(xyz, point, other)
                steps[axis, rank] = (a * x + b * y + c * z) / unit
                x, y, z = axes[other, 2, 0], axes[other, 2, 1], axes[other, 2, 2]
                normals[axis, rank] = a * x + b * y + c * z
            if steps[axis, :8].sum() < 0:
                axes[point, axis] *= -1
                steps[axis] *= -1
                normals[axis] *= -1
        for rank, other in enumerate(near[point]):
            x, y, z = steps[0, rank], steps[1, rank], steps[2, rank]
            a, b, c = normals[0, rank], normals[1, rank], normals[2, rank]
            close = 1 / (0.3 + np.sqrt(x * x + y * y + z * z))
            # Each is scaled to about 1. The second set makes the nearest neighbours stand out.
            place = x, y, 2 * z, 1.5 * x * close**2, 1.5 * y * close**2, 8 * z * close**2, 2 * close
            # A normal has no sign, so it enters only in products of two.
            tilt = 3 * a * c, 3 * b * c, 4 * c * (a * x + b * y + c * z) * close
            crowding = 5 * (spacing[other] / unit - 1), 2 * clearance[other] / unit - 1.3
            for channel, value in enumerate((*place, *tilt, *crowding)):
                edges[channel, rank, point] = value
    return edges


@kernel
def _step(xyz: np.ndarray, start: int, end: int) -> tuple[float, float, float]:
    return xyz[end, 0] - xyz[start, 0], xyz[end, 1] - xyz[start, 1], xyz[end, 2] - xyz[start, 2]
