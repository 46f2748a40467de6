"""Farthest point sampling, which visits only the part of the cloud that each pick can change."""

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.box_tree import LEAF, BoxTree, box_tree, squared_gap
from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import kernel, lean_kernel
from pc_perception.ops.lanes import run_from
from pc_perception.workers import run_as_torch_would, share

NOTHING = np.empty((0, 3), np.float32)


def farthest_points(xyz: np.ndarray, count: int, avoid: np.ndarray = NOTHING) -> np.ndarray:
    """Indices of `count` points, each the farthest from `avoid` and from those before it.

    With nothing to avoid, the first is point 0. No point is picked twice.
    """
    if count > len(xyz):
        raise ValueError(f"cannot pick {count} of {len(xyz)} points")
    if not np.isfinite(xyz).all():
        raise ValueError("cannot sample points that are not finite")
    tree = box_tree(xyz)
    first = -1 if len(avoid) else int(tree.order.argmin())
    return tree.order[_farthest(tree, count, first, np.ascontiguousarray(avoid, np.float32))]


def farthest_subset(sets: Tensor, count: int) -> Tensor:
    """`count` evenly spread points out of each of sets × points × 3."""
    everywhere = torch.ones_like(sets[..., 0], dtype=torch.bool)
    picks = farthest_in_sets(sets.detach().contiguous(), everywhere, count)
    return sets.gather(1, picks.long()[..., None].expand(-1, -1, 3))


@twinned
def farthest_in_sets(xyz: np.ndarray, eligible: np.ndarray, count: int) -> np.ndarray:
    """For sets × points × 3: point 0, then eligible ones. Once they run out, the last repeats."""

    def pick(which: int) -> np.ndarray:
        rows = np.append(0, 1 + np.flatnonzero(eligible[which, 1:]))
        picks = rows[farthest_points(xyz[which].take(rows, axis=0), min(count, len(rows)))]
        return picks.take(np.arange(count), mode="clip")

    picked = run_as_torch_would(lambda: share(pick, range(len(xyz))), is_large=len(xyz) > 1)
    return np.array(picked, np.int32).reshape(len(xyz), count)


@kernel
def _farthest(tree: BoxTree, count: int, first: int, avoid: np.ndarray) -> np.ndarray:
    order, columns, boxes = tree
    leaves = len(boxes) // 2
    # Squared, to the nearest pick: each point's, and the largest under each node.
    distance = np.full(columns.shape[1], np.inf, np.float32)
    distance[len(order) :] = -1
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


@lean_kernel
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
    leaves = len(boxes) // 2
    visits[0], done, queued = 1, 0, 1
    while done < queued:
        node = visits[done]
        done += 1
        if node < leaves:
            for child in range(np.uint64(2 * node), np.uint64(2 * node + 2)):
                visits[queued] = child
                queued += squared_gap(boxes, child, x, y, z) <= largest[child]
            continue
        leaf = run_from((node - leaves) * LEAF, LEAF)
        a, b, c = columns[0][leaf] - x, columns[1][leaf] - y, columns[2][leaf] - z
        distance[leaf] = torch.minimum(distance[leaf], a * a + b * b + c * c)
        largest[node] = torch.amax(distance[leaf])
    for visit in range(queued - 1, -1, -1):
        node = visits[visit]
        if node < leaves:
            largest[node] = max(largest[2 * node], largest[2 * node + 1])
