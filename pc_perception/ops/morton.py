"""Sorts points along a space-filling curve."""

import numpy as np

from pc_perception.ops.jit import kernel


def spatial_order(xyz: np.ndarray) -> np.ndarray:
    """An order in which any run of points lies close together: Morton's."""
    return np.argsort(_morton_codes(np.ascontiguousarray(xyz, np.float32)))


@kernel
def _morton_codes(xyz: np.ndarray) -> np.ndarray:
    low, high = np.inf, -np.inf
    for value in xyz.ravel():
        if np.isfinite(value):
            low, high = min(low, value), max(high, value)
    scale = (2**21 - 1) / max(high - low, 1e-300)
    codes = np.zeros(len(xyz), np.int64)
    for point in range(len(xyz)):
        for axis in range(3):
            bits = np.int64(
                (xyz[point, axis] - low) * scale if np.isfinite(xyz[point, axis]) else 0
            )
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            codes[point] |= ((bits | bits << 2) & 0x1249249249249249) << axis
    return codes
