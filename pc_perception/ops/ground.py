"""Finds the ground in a small sample of a cloud."""

import numpy as np

from pc_perception.ops.jit import kernel

PLANE_TRIALS = 512
# Indoors the floor is a small part of the cloud, so low points are drawn more often.
DRAWS = np.random.default_rng(0).random((3, PLANE_TRIALS)) * np.geomspace(0.02, 1, PLANE_TRIALS)
# With less of the cloud on it, a plane is no reason to believe in a tilt.
LEAST_GROUND_SHARE = 0.03


def fit_ground(xyz: np.ndarray, rough_up: np.ndarray, max_tilt: float) -> tuple[np.ndarray, float]:
    """The plane `xyz @ up == level` with many points on it and few below it (RANSAC)."""
    if len(xyz) < 3:
        return rough_up, 0.0
    tolerance = np.clip(0.015 * np.median(np.linalg.norm(xyz, axis=1)), 0.02, 0.15)
    lowest_first = np.argsort(xyz @ rough_up)
    a, b, c = xyz[lowest_first[(DRAWS * len(xyz)).astype(int)]]

    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    normals *= np.sign(normals @ rough_up)[:, None]
    normals[normals @ rough_up <= np.cos(max_tilt)] = rough_up
    levels = (normals * a).sum(axis=1)
    planes = (np.column_stack([normals, levels]) / tolerance).astype(np.float32)
    support = _support(xyz.T.astype(np.float32, order="C"), planes)
    # Steep mountings are rare, and a room's corner can pass for a steep floor.
    support *= (normals @ rough_up) ** 4
    if support.max() < LEAST_GROUND_SHARE * len(xyz):
        return rough_up, float(np.quantile(xyz @ rough_up, 0.01))

    up, level = normals[support.argmax()], levels[support.argmax()]
    for _ in range(3):
        ground = xyz[np.abs(xyz @ up - level) < tolerance]
        centre = ground.mean(axis=0)
        spread, axes = np.linalg.eigh((ground - centre).T @ (ground - centre))
        is_plane = spread[1] > 10 * spread[0] + 1e-9
        if is_plane and abs(axes[:, 0] @ rough_up) > np.cos(max_tilt):
            up = axes[:, 0] * np.sign(axes[:, 0] @ rough_up)
        level = centre @ up
    return up, float(level)


@kernel
def _support(columns: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """A plane that only slices through a wall has as many points just above it as on it.

    The planes are scaled to give heights in tolerances.
    """
    support, one, four = np.zeros(len(planes)), np.float32(1), np.float32(4)
    for plane, (x, y, z, level) in enumerate(planes):
        total = np.int32(0)
        for point in range(columns.shape[1]):
            height = x * columns[0, point] + y * columns[1, point] + z * columns[2, point] - level
            total = np.int32(
                total + (abs(height) < one) - (abs(height - four) < one) - 2 * (height < -four)
            )
        support[plane] = total
    return support
