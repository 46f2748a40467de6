"""A k-d tree with a box around every node, for the kernels that search a cloud."""

from typing import Any, NamedTuple

import numpy as np

from pc_perception.ops.jit import inlined, kernel, lean_kernel
from pc_perception.ops.lanes import run_from

LEAF = 32
# So many points of a run show which of its sides is the longest.
GLIMPSE = 16


class BoxTree(NamedTuple):
    """Node 1 is the root, node n has children 2n and 2n + 1, and the last half are the leaves."""

    order: np.ndarray
    """The points, leaf by leaf."""
    columns: np.ndarray
    """3 × points in that order, filled up to a whole leaf with infinity."""
    boxes: np.ndarray
    """Each node's lowest and highest corner, in one row."""


def box_tree(xyz: np.ndarray) -> BoxTree:
    order, columns = _split(np.ascontiguousarray(xyz, np.float32))
    return BoxTree(order, columns, _bounding_boxes(columns, len(xyz)))


@inlined
def squared_gap(boxes: np.ndarray, node: int, x: Any, y: Any, z: Any) -> Any:
    """From a point, or from one in each lane, to a node's box."""
    row, zero = np.uint64(node), np.float32(0)
    a = max(max(boxes[row, 0] - x, x - boxes[row, 3]), zero)
    b = max(max(boxes[row, 1] - y, y - boxes[row, 4]), zero)
    c = max(max(boxes[row, 2] - z, z - boxes[row, 5]), zero)
    return a * a + b * b + c * c


@kernel
def _split(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halve each node across its longest side, from the root down."""
    # The index rides along as a fourth coordinate, so that a point moves in one piece.
    rows = np.empty((len(xyz), 4), np.float32)
    order = rows.view(np.int32)[:, 3]
    for point in range(len(xyz)):
        for axis in range(3):
            rows[point, axis] = xyz[point, axis] if np.isfinite(xyz[point, axis]) else np.inf
        order[point] = point
    half = LEAF * _leaves(len(xyz)) // 2
    while half >= LEAF:
        for start in range(0, len(xyz) - half, 2 * half):
            _select(rows[start : start + 2 * half], half)
        half //= 2
    columns = np.full((3, -(-len(xyz) // LEAF) * LEAF), np.inf, np.float32)
    for point in range(len(xyz)):
        for axis in range(3):
            columns[axis, point] = rows[point, axis]
    return order.astype(np.int64), columns


@lean_kernel
def _select(rows: np.ndarray, count: int) -> None:
    """Move the `count` rows that are lowest on the longest side to the front (quickselect)."""
    axis, longest, stride = 0, 0.0, len(rows) // GLIMPSE
    for side in range(3):
        low = high = rows[0, side]
        for row in range(0, len(rows), stride):
            low, high = min(low, rows[row, side]), max(high, rows[row, side])
        if high - low > longest:
            axis, longest = side, high - low
    start, stop, whole = 0, len(rows), run_from(0, 4)
    while start < count < stop:
        quarter = (stop - start) // 4
        a, b, c = rows[start + quarter, axis], rows[count, axis], rows[stop - 1 - quarter, axis]
        pivot, end = max(min(a, b), min(max(a, b), c)), np.uint32(start)
        # If nothing is below the pivot, its copies go first, or many of them would stall this.
        for with_equals in False, True:
            for row in range(np.uint32(start), np.uint32(stop)):
                value, moved = rows[row, axis], rows[row][whole]
                rows[row][whole], rows[end][whole] = rows[end][whole], moved
                end = np.uint32(end + ((value < pivot) | with_equals & (value == pivot)))
            if end > start:
                break
        if end > count and with_equals:
            return
        start, stop = (int(end), stop) if end <= count else (start, int(end))


@inlined
def _leaves(count: int) -> int:
    leaves = 1
    while leaves * LEAF < count:
        leaves *= 2
    return leaves


@kernel
def _bounding_boxes(columns: np.ndarray, count: int) -> np.ndarray:
    leaves = _leaves(count)
    boxes = np.empty((2 * leaves, 6), np.float32)
    boxes[:, :3], boxes[:, 3:] = np.inf, -np.inf
    for axis in range(3):
        for point, value in enumerate(columns[axis, :count]):
            node = leaves + point // LEAF
            boxes[node, axis] = min(boxes[node, axis], value)
            boxes[node, axis + 3] = max(boxes[node, axis + 3], value)
        for node in range(leaves - 1, 0, -1):
            boxes[node, axis] = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
            boxes[node, axis + 3] = max(boxes[2 * node, axis + 3], boxes[2 * node + 1, axis + 3])
    return boxes
