"""The nearest points to each query, or the first ones within a radius."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.box_tree import LEAF, BoxTree, box_tree, squared_gap
from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import kernel
from pc_perception.ops.lanes import as_bits, lowest_bit, run_from
from pc_perception.ops.morton import spatial_order
from pc_perception.workers import share_rows

# A hit is one number, the bits of its squared distance and then its index, so hits sort by both.
INDEX_BITS = 32
NO_HIT = 0x7F800000 << INDEX_BITS
# A query takes about as long as so many multiplications of a matrix product.
QUERY_COST = 30_000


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
        for each in zip(xyz, queries, hits, strict=True):
            _search_one_set(*each, np.float32(radius) ** 2, by_index)
    return hits


def _search_one_set(
    xyz: np.ndarray, queries: np.ndarray, hits: np.ndarray, limit: np.float32, by_index: bool
) -> None:
    # Queries that follow their neighbours find the same boxes in the cache.
    tree, order = box_tree(xyz), spatial_order(queries)
    share_rows(
        lambda rows: _descend(tree, queries, order[rows], limit, by_index, hits),
        len(order),
        QUERY_COST * len(order),
    )


@kernel
def _descend(
    tree: BoxTree,
    queries: np.ndarray,
    which: np.ndarray,
    limit: Any,
    by_index: bool,
    hits: np.ndarray,
) -> None:
    order, columns, boxes = tree
    leaves, last = len(boxes) // 2, hits.shape[1] - 1
    nodes, gaps = np.empty(64, np.uint32), np.empty(64, np.float32)
    squared = np.empty(LEAF, np.float32)
    for query in which:
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        nodes[0], gaps[0], waiting, reach, found = 1, 0, 1, limit, 0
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
            if not gap <= reach or gap == np.inf:
                continue
            start = np.int64(node - leaves) * LEAF
            leaf, whole = run_from(start, LEAF), run_from(0, LEAF)
            a, b, c = columns[0][leaf] - x, columns[1][leaf] - y, columns[2][leaf] - z
            squared[whole] = distances = a * a + b * b + c * c
            near = as_bits((distances <= reach) & (distances < limit))
            while near:
                lane, near = lowest_bit(near), near & near - 1
                bits = 0 if by_index else np.int64(np.float32(squared[lane]).view(np.int32))
                hit = bits << INDEX_BITS | order[start + lane]
                if hit < hits[query, last]:
                    slot, found = min(found, last), found + 1
                    while slot > 0 and hits[query, slot - 1] > hit:
                        hits[query, slot] = hits[query, slot - 1]
                        slot -= 1
                    hits[query, slot] = hit
            if not by_index:
                reach = min(limit, np.int32(hits[query, last] >> INDEX_BITS).view(np.float32))
