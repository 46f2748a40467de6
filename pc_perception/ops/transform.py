"""Moves points between frames, and measures between them."""

import numpy as np

from pc_perception.ops.jit import kernel


def azimuth(xyz: np.ndarray) -> np.ndarray:
    return np.arctan2(xyz[:, 1], xyz[:, 0])


@kernel
def transformed(xyz: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """`xyz @ matrix.T + shift`, without waking BLAS's threads and leaving them to spin."""
    # Flat, so that the compiler knows the stride and takes several points at once.
    flat, out = xyz.ravel(), np.empty(xyz.size, np.float32)
    (a, b, c), (d, e, f), (g, h, i), (u, v, w) = matrix[0], matrix[1], matrix[2], shift
    for point in range(len(xyz)):
        x, y, z = flat[3 * point], flat[3 * point + 1], flat[3 * point + 2]
        out[3 * point] = a * x + b * y + c * z + u
        out[3 * point + 1] = d * x + e * y + f * z + v
        out[3 * point + 2] = g * x + h * y + i * z + w
    return out.reshape(-1, 3)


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
