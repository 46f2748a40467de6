"""The nearest points to each query, or the first ones within a radius."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.box_tree import LEAF, BoxTree, box_tree, squared_gap
from pc_perception.ops.dispatch import twinned
from pc_perception.ops.hits import INDEX_BITS, NO_HIT, as_hit
from pc_perception.ops.jit import inlined, kernel
from pc_perception.ops.lanes import as_bits, lowest_bit, run_from
from pc_perception.ops.morton import spatial_order
from pc_perception.ops.packet_search import descend_in_packets
from pc_perception.workers import run_as_torch_would, share

QUERIES_AT_ONCE = 1024
# Packets pay if their queries want few hits, and lie close enough together to share them.
MOST_HITS_IN_PACKETS, MOST_POINTS_PER_QUERY = 4, 4
# Fewer hits are found sooner than other threads can wake.
WORTH_THREADS = 40_000


def knn(k: int, xyz: Tensor, new_xyz: Tensor) -> tuple[Tensor, Tensor]:
    """The distances and indices of each query's k nearest points, both (B, M, k).

    They ascend, with the lower index first on a tie. A missing one is 0, infinitely far away.
    """
    hits = search(*checked_points(xyz, new_xyz), k, np.inf, False)
    return (hits >> INDEX_BITS).int().view(torch.float32).sqrt(), hits.int()


def checked_points(*sets: Tensor) -> list[Tensor]:
    if any(each.ndim != 3 or each.shape[::2] != (len(sets[0]), 3) for each in sets):
        shapes = " and ".join(str(tuple(each.shape)) for each in sets)
        raise ValueError(f"points must be of shape (B, N, 3), with the same B, not {shapes}")
    return [each.detach().float().contiguous() for each in sets]


@twinned
def search(
    xyz: np.ndarray, queries: np.ndarray, count: int, radius: float, by_index: bool
) -> np.ndarray:
    """Each query's `count` least hits nearer than `radius`. `by_index` calls every distance 0."""
    hits = np.full((*queries.shape[:2], count), NO_HIT, np.int64)
    if hits.size and xyz.size:
        limit = np.float32(radius) ** 2

        def in_set(which: int) -> None:
            _search_one(xyz[which], queries[which], hits[which], limit, by_index)

        run_as_torch_would(lambda: share(in_set, range(len(xyz))), hits.size > WORTH_THREADS)
    return hits


def _search_one(
    xyz: np.ndarray, queries: np.ndarray, hits: np.ndarray, limit: np.float32, by_index: bool
) -> None:
    # Queries that follow their neighbours find the same boxes in the cache.
    tree, order = box_tree(xyz), spatial_order(queries)
    parts = [order[at : at + QUERIES_AT_ONCE] for at in range(0, len(order), QUERIES_AT_ONCE)]
    share(lambda which: _descend(xyz, tree, queries, which, limit, by_index, hits), parts)


@kernel
def _descend(
    xyz: np.ndarray,
    tree: BoxTree,
    queries: np.ndarray,
    which: np.ndarray,
    limit: Any,
    by_index: bool,
    hits: np.ndarray,
) -> None:
    # Chosen in here, so that the first search compiles both ways.
    wants_few = not by_index and limit == np.inf and hits.shape[1] <= MOST_HITS_IN_PACKETS
    if wants_few and len(xyz) <= MOST_POINTS_PER_QUERY * len(queries):
        descend_in_packets(tree, queries, which, hits)
        return
    order, columns, boxes = tree
    leaves, last = len(boxes) // 2, hits.shape[1] - 1
    nodes, gaps = np.empty(64, np.uint32), np.empty(64, np.float32)
    squared = np.empty(LEAF, np.float32)
    before = which[0]
    for query in which:
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        nodes[0], gaps[0], reach = 1, 0, limit
        if not by_index and hits[before, last] != NO_HIT:
            # The last query's hits bound this one's, which spares most of the sorting.
            reach = min(limit, _farthest_hit(xyz, hits[before], x, y, z))
        before = query
        waiting = 1 if np.isfinite(x + y + z) else 0
        while waiting:
            waiting -= 1
            node, gap = np.uint64(nodes[waiting]), gaps[waiting]
            # Into the nearer child. The other waits.
            while node < leaves and gap <= reach:
                node = np.uint64(2 * node)
                left, right = (
                    squared_gap(boxes, node, x, y, z),
                    squared_gap(boxes, node + 1, x, y, z),
                )
                nodes[waiting], gaps[waiting] = node + (left <= right), max(left, right)
                waiting += max(left, right) <= reach
                node, gap = np.uint64(node + (left > right)), min(left, right)
            if gap > reach or gap == np.inf:
                continue
            start = np.int64(node - leaves) * LEAF
            leaf, whole = run_from(start, LEAF), run_from(0, LEAF)
            a, b, c = columns[0][leaf] - x, columns[1][leaf] - y, columns[2][leaf] - z
            squared[whole] = distances = a * a + b * b + c * c
            near = as_bits((distances <= reach) & (distances < limit))
            while near:
                lane, near = lowest_bit(near), near & near - 1
                hit = as_hit(0 if by_index else squared[lane], order[start + lane])
                if hit < hits[query, last]:
                    _insert(hits[query], hit)
            if not by_index:
                reach = min(reach, np.int32(hits[query, last] >> INDEX_BITS).view(np.float32))


@inlined
def _insert(hits: np.ndarray, hit: int) -> None:
    """Keep the least, in order. Going through all is faster than mispredicting where to stop."""
    for slot in range(len(hits) - 1, 0, -1):
        hits[slot] = max(hits[slot - 1], min(hits[slot], hit))
    hits[0] = min(hits[0], hit)


@inlined
def _farthest_hit(xyz: np.ndarray, hits: np.ndarray, x: float, y: float, z: float) -> Any:
    """Squared, and a little more in case of rounding."""
    most = np.float32(1e-37)
    for hit in hits:
        point = np.uint32(hit)
        a, b, c = xyz[point, 0] - x, xyz[point, 1] - y, xyz[point, 2] - z
        most = max(most, a * a + b * b + c * c)
    return most * np.float32(1.00001)
