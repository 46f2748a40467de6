"""Neighbours by viewing direction, found from geometry alone: no rings, no point order."""

import numpy as np

from pc_perception.ops.jit import kernel

# Bounds the work on degenerate clouds, such as thousands of copies of one point.
MAX_CANDIDATES_PER_ROW = 48
SIDEWAYS_COST = np.float32(9)


@kernel
def angular_spacing(azimuth: np.ndarray, elevation: np.ndarray) -> float:
    """The side of the square of directions that each point has to itself, on average."""
    patch = np.radians(3)
    seen = np.zeros((121, 61), np.bool_)
    for point in range(len(azimuth)):
        seen[int(azimuth[point] / patch + 60), int(elevation[point] / patch + 30)] = True
    return max(patch * np.sqrt(seen.sum() / len(azimuth)), np.radians(0.05))


@kernel
def next_along(
    along: np.ndarray, across: np.ndarray, cell: float, least: float, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest neighbour forward and backward on one axis, or else the point itself.

    A neighbour is `least` to `most` ahead, at most half that far and half a `cell` to the side,
    and a step to the side counts three times.
    """
    along, across = along - along.min(), across - across.min()
    rows, columns = int(along.max() / cell) + 1, int(across.max() / cell) + 3
    cell_of = (along / cell).astype(np.int32) * columns + (across / cell).astype(np.int32) + 1
    starts, order = _counting_sort(cell_of, rows * columns)
    along, across = along[order], across[order]

    # Single precision and unsigned indices keep the innermost loop free of conversions and checks.
    nearest, farthest, half_cell = np.float32(least), np.float32(most), np.float32(cell / 2)
    found = np.empty((2, len(order)), np.int32)
    for side, sign in enumerate((1, -1)):
        for point in range(len(order)):
            u, v = along[point], across[point]
            row, column = int((u + sign * least) / cell), int(v / cell + 0.5)
            best, best_cost = np.uint64(point), np.float32(np.inf)
            edge = max(sign * ((row + side) * cell - u), 0)
            while 0 <= row < rows and edge <= most and edge * edge < best_cost:
                start = starts[row * columns + column]
                stop = min(starts[row * columns + column + 2], start + MAX_CANDIDATES_PER_ROW)
                for other in range(np.uint64(start), np.uint64(stop)):
                    ahead, aside = np.float32(sign) * (along[other] - u), abs(across[other] - v)
                    cost = ahead * ahead + SIDEWAYS_COST * aside * aside
                    fits = (nearest <= ahead) & (ahead <= farthest)
                    if fits & (aside + aside <= ahead) & (aside <= half_cell) & (cost < best_cost):
                        best, best_cost = np.uint64(other), cost
                row += sign
                edge = sign * ((row + side) * cell - u)
            found[side, order[point]] = order[best]
    return found[0], found[1]


@kernel
def _counting_sort(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Key k's items are `order[starts[k]:starts[k + 1]]`."""
    starts = np.zeros(size + 2, np.int32)
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, size + 2):
        starts[key] += starts[key - 1]
    order = np.empty(len(keys), np.int32)
    for item, key in enumerate(keys):
        order[starts[key + 1]] = item
        starts[key + 1] += 1
    return starts, order
