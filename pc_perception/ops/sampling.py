"""Farthest point sampling, which visits only the part of the cloud that each pick can change."""

import numpy as np

from pc_perception.ops.jit import kernel

LEAF = 32
NOTHING = np.empty((0, 3), np.float32)


def farthest_points(xyz: np.ndarray, count: int, avoid: np.ndarray = NOTHING) -> np.ndarray:
    """Indices of `count` points, each the farthest from `avoid` and from those before it.

    With nothing to avoid, the first is point 0. No point is picked twice.
    """
    if count > len(xyz):
        raise ValueError(f"cannot pick {count} of {len(xyz)} points")
    order = spatial_order(xyz)
    columns = np.ascontiguousarray(xyz.take(order, axis=0).T, np.float32)
    first = -1 if len(avoid) else int(order.argmin())
    return order[_farthest(columns, count, first, np.ascontiguousarray(avoid, np.float32))]


def spatial_order(xyz: np.ndarray) -> np.ndarray:
    """An order in which any run of points lies close together: Morton's."""
    return np.argsort(_morton_codes(np.ascontiguousarray(xyz, np.float32)))


@kernel
def _morton_codes(xyz: np.ndarray) -> np.ndarray:
    low = np.float64(xyz.min())
    scale = (2**21 - 1) / max(xyz.max() - low, 1e-300)
    codes = np.zeros(len(xyz), np.int64)
    for point in range(len(xyz)):
        for axis in range(3):
            bits = np.int64((xyz[point, axis] - low) * scale)
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            codes[point] |= ((bits | bits << 2) & 0x1249249249249249) << axis
    return codes


@kernel
def _farthest(columns: np.ndarray, count: int, first: int, avoid: np.ndarray) -> np.ndarray:
    """Runs of points are the leaves of a binary tree. Node n has children 2n and 2n + 1."""
    boxes = _bounding_boxes(columns)
    leaves = len(boxes) // 2
    # Squared, to the nearest pick: each point's, and the largest under each node.
    distance = np.full(columns.shape[1], np.inf, np.float32)
    largest = np.where(boxes[:, 0] <= boxes[:, 3], np.float32(np.inf), np.float32(-1))
    visits = np.empty(len(boxes), np.int32)
    for x, y, z in avoid:
        _approach(x, y, z, columns, boxes, distance, largest, visits)
    picks = np.empty(count, np.int64)
    for number in range(count):
        node = 1
        while node < leaves:
            node = 2 * node + (largest[2 * node + 1] > largest[2 * node])
        pick = (node - leaves) * LEAF
        while distance[pick] != largest[node]:
            pick += 1
        picks[number] = pick = first if number == 0 and first >= 0 else pick
        distance[pick] = -1
        x, y, z = columns[0, pick], columns[1, pick], columns[2, pick]
        _approach(x, y, z, columns, boxes, distance, largest, visits)
    return picks


@kernel
def _bounding_boxes(columns: np.ndarray) -> np.ndarray:
    """Each node's lowest and highest corner, in one row."""
    leaves = 1
    while leaves * LEAF < columns.shape[1]:
        leaves *= 2
    boxes = np.empty((2 * leaves, 6), np.float32)
    boxes[:, :3], boxes[:, 3:] = np.inf, -np.inf
    for axis in range(3):
        for point, value in enumerate(columns[axis]):
            node = leaves + point // LEAF
            boxes[node, axis] = min(boxes[node, axis], value)
            boxes[node, axis + 3] = max(boxes[node, axis + 3], value)
        for node in range(leaves - 1, 0, -1):
            boxes[node, axis] = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
            boxes[node, axis + 3] = max(boxes[2 * node, axis + 3], boxes[2 * node + 1, axis + 3])
    return boxes


@kernel
def _approach(
    x: float,
    y: float,
    z: float,
    columns: np.ndarray,
    boxes: np.ndarray,
    distance: np.ndarray,
    largest: np.ndarray,
    visits: np.ndarray,
) -> None:
    """Bring `distance` and `largest` up to date with a new pick at x, y, z."""
    leaves, zero = len(boxes) // 2, np.float32(0)
    visits[0], done, queued = 1, 0, 1
    while done < queued:
        node = visits[done]
        done += 1
        if node < leaves:
            for child in range(np.uint64(2 * node), np.uint64(2 * node + 2)):
                a = max(boxes[child, 0] - x, x - boxes[child, 3], zero)
                b = max(boxes[child, 1] - y, y - boxes[child, 4], zero)
                c = max(boxes[child, 2] - z, z - boxes[child, 5], zero)
                visits[queued] = child
                queued += a * a + b * b + c * c <= largest[child]
            continue
        start, most = (node - leaves) * LEAF, np.float32(-1)
        run = range(np.uint64(start), np.uint64(min(start + LEAF, len(distance))))
        for point in run:
            a, b, c = columns[0, point] - x, columns[1, point] - y, columns[2, point] - z
            distance[point] = min(distance[point], a * a + b * b + c * c)
        for point in run:
            most = max(most, distance[point])
        largest[node] = most
    for visit in range(queued - 1, -1, -1):
        node = visits[visit]
        if node < leaves:
            largest[node] = max(largest[2 * node], largest[2 * node + 1])
