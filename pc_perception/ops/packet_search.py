"""Finds a few nearest points by taking a packet of queries through the tree, one in each lane."""

from typing import Any

import numpy as np
import torch

from pc_perception.ops.box_tree import LEAF, BoxTree, squared_gap
from pc_perception.ops.hits import as_hit
from pc_perception.ops.jit import inlined, kernel
from pc_perception.ops.lanes import LANES, as_bits, filled, lane_count, run_from, truncated


@kernel
def descend_in_packets(
    tree: BoxTree, queries: np.ndarray, which: np.ndarray, hits: np.ndarray
) -> None:
    """Fills the rows `which` of `hits`. Queries that follow each other there should be near."""
    places, nodes = np.empty((3, LANES), np.float32), np.empty(64, np.int64)
    squared = np.empty((hits.shape[1], LANES), np.float32)
    index = np.empty(squared.shape, np.int32)
    for first in range(0, len(which), LANES):
        packet = which[first : first + LANES]
        places[:], squared[:], index[:] = np.nan, np.inf, 0
        for lane, query in enumerate(packet):
            for axis in range(3):
                places[axis, lane] = queries[query, axis]
        _descend(tree, places, nodes, squared, index)
        for lane, query in enumerate(packet):
            for slot in range(len(squared)):
                hits[query, slot] = as_hit(squared[slot, lane], index[slot, lane])


@inlined
def _descend(
    tree: BoxTree, places: np.ndarray, nodes: np.ndarray, squared: np.ndarray, index: np.ndarray
) -> None:
    order, columns, boxes = tree
    leaves, lanes = len(boxes) // 2, run_from(0)
    x, y, z = places[0][lanes], places[1][lanes], places[2][lanes]
    nodes[0], waiting, reach = 1, 1, filled(np.inf)
    while waiting:
        waiting -= 1
        node = nodes[waiting]
        gaps = squared_gap(boxes, node, x, y, z)
        if not as_bits((gaps <= reach) & (gaps < np.inf)):
            continue
        if node < leaves:
            left = squared_gap(boxes, 2 * node, x, y, z)
            right = squared_gap(boxes, 2 * node + 1, x, y, z)
            # The child that is nearer to more of the queries goes on top.
            nearer = 2 * node + (lane_count(right < left) > lane_count(left < right))
            nodes[waiting], nodes[waiting + 1] = nearer ^ 1, nearer
            waiting += 2
            continue
        start = (node - leaves) * LEAF
        for point in range(start, min(start + LEAF, len(order))):
            a, b, c = x - columns[0, point], y - columns[1, point], z - columns[2, point]
            distances = a * a + b * b + c * c
            if as_bits(distances <= reach):
                reach = _insert(squared, index, distances, order[point])


@inlined
def _insert(squared: np.ndarray, index: np.ndarray, distances: Any, point: int) -> Any:
    """Each lane carries the greater of the two on to the next slot. Returns what the last holds."""
    lanes = run_from(0)
    points, kept = truncated(filled(0)) + point, distances
    for slot in range(len(squared)):
        held, holder = squared[slot][lanes], index[slot][lanes]
        wins = (distances < held) | (distances == held) & (points < holder)
        kept, distances = torch.where(wins, distances, held), torch.where(wins, held, distances)
        squared[slot][lanes], index[slot][lanes] = kept, torch.where(wins, points, holder)
        points = torch.where(wins, holder, points)
    return kept
