"""Moves points between frames, and measures between them."""

import numpy as np

from pc_perception.ops.jit import kernel


def azimuth(xyz: np.ndarray) -> np.ndarray:
    return np.arctan2(xyz[:, 1], xyz[:, 0])


@kernel
def transformed(xyz: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """`xyz @ matrix.T + shift`, without waking BLAS's threads and leaving them to spin."""
    out = np.empty((len(xyz), 3), np.float32)
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        for axis in range(3):
            turned = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
            out[point, axis] = turned + shift[axis]
    return out


@kernel
def within(xyz: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    inside, (a, b, c) = np.empty(len(xyz), np.bool_), centre
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0] - a, xyz[point, 1] - b, xyz[point, 2] - c
        inside[point] = x * x + y * y + z * z <= radius * radius
    return inside


@kernel
def squared_distance(xyz: np.ndarray, a: int, b: int) -> float:
    x, y, z = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
    return x * x + y * y + z * z


@kernel
def squared_length_between(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(a)):
        total += (a[axis] - b[axis]) ** 2
    return total
