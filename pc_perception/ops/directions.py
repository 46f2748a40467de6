"""Neighbours by viewing direction, found from geometry alone: no rings, no point order."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import inlined, kernel, lean_kernel
from pc_perception.ops.lanes import as_bits, lowest_bit, run_from

PATCH, FINEST_SPACING = math.radians(3), math.radians(0.05)
SIDEWAYS_COST = 9.0
# Candidates are tried a run at a time. The limit bounds the work on many copies of one point.
RUN, MOST_RUNS = 8, 32
ROWS_PER_CELL = 2
# A run of these lies at each end of every strip, too far off to be anyone's neighbour.
NOWHERE = 1e6


class Strips(NamedTuple):
    """Points sorted into strips one cell wide, and within a strip into rows."""

    along: np.ndarray
    across: np.ndarray
    order: np.ndarray
    """Which point each is."""
    starts: np.ndarray
    """Strips × rows: the place of each row's first point. The outermost ones are empty."""


def angular_spacing(azimuth: Tensor, elevation: Tensor) -> float:
    """The side of the square of directions that each point has to itself, on average."""
    patch_of = (azimuth / PATCH + 60).int() * 61 + (elevation / PATCH + 30).int()
    patches = int(patch_of.bincount().count_nonzero())
    return max(PATCH * math.sqrt(patches / len(azimuth)), FINEST_SPACING)


@twinned
def next_along(
    along: np.ndarray, across: np.ndarray, cell: float, least: float, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest neighbour forward and backward on one axis, or else the point itself.

    A neighbour is `least` to `most` ahead, at most half that far and half a `cell` to the side,
    and a step to the side counts three times. `least` is less than `cell`.
    """
    along, across = along - along.min(), across - across.min()
    shape = int(across.max() / cell) + 4, (int(along.max() / cell) + 4) * ROWS_PER_CELL
    strips, found = _sorted(along, across, cell, shape), np.empty((2, len(along)), np.int32)
    _search(strips, np.float32(cell), np.float32(least), np.float32(most), found)
    return found[0], found[1]


@kernel
def _sorted(along: np.ndarray, across: np.ndarray, cell: float, shape: tuple[int, int]) -> Strips:
    cell_of, row_length = np.empty(len(along), np.uint32), cell / ROWS_PER_CELL
    for point in range(len(along)):
        strip, row = (
            np.int32(across[point] / cell + 1),
            np.int32((along[point] + cell) / row_length),
        )
        cell_of[point] = strip * shape[1] + row
    starts = np.zeros(shape[0] * shape[1], np.uint32)
    for each in cell_of:
        starts[each] += 1
    end = 0
    for rows in starts.reshape(shape):
        end += RUN
        for number in range(len(rows)):
            rows[number] = end = end + rows[number]
    order = np.zeros(end + RUN, np.uint32)
    sorted_along, sorted_across = np.full((2, end + RUN), NOWHERE, np.float32)
    for point in range(len(along) - 1, -1, -1):
        starts[cell_of[point]] -= 1
        place = starts[cell_of[point]]
        order[place], sorted_along[place], sorted_across[place] = point, along[point], across[point]
    return Strips(sorted_along, sorted_across, order, starts.reshape(shape))


@lean_kernel
def _search(strips: Strips, cell: float, least: float, most: float, found: np.ndarray) -> None:
    along, across, order, starts = strips
    row_length, window = np.float32(cell / ROWS_PER_CELL), (cell, least, most)
    for side in range(2):
        sign, step, far_end = np.float32(1 - 2 * side), RUN - 2 * RUN * side, (RUN - 1) * (1 - side)
        for place in range(RUN, len(order) - RUN):
            u, v = along[place], across[place]
            if u == NOWHERE:
                continue
            # The two strips that it lies between, from the first row that is far enough.
            strip = np.uint32(v / cell + np.float32(0.5))
            row = np.uint32((u + sign * least + cell) / row_length) + side
            first, second = starts[strip, row] - side * RUN, starts[strip + 1, row] - side * RUN
            best, best_cost = place, np.float32(np.inf)
            for _ in range(MOST_RUNS):
                one = _costs(strips, run_from(first, RUN), u, v, sign, window)
                two = _costs(strips, run_from(second, RUN), u, v, sign, window)
                cost: Any = torch.amin(torch.minimum(one, two))
                lane = lowest_bit(as_bits(one == cost) | as_bits(two == cost) << RUN)
                cheapest = first + lane if lane < RUN else second + lane - RUN
                best, best_cost = cheapest if cost < best_cost else best, min(cost, best_cost)
                # A row is not sorted within, so what follows may be up to a row nearer.
                reach = min(np.sqrt(best_cost), most) + row_length
                on_first = abs(along[np.uint32(first + far_end)] - u) < reach
                on_second = abs(along[np.uint32(second + far_end)] - u) < reach
                if not (on_first | on_second):
                    break
                first, second = first + step * on_first, second + step * on_second
            found[side, order[place]] = order[np.uint32(best)]


@inlined
def _costs(strips: Strips, run: slice, u: float, v: float, sign: float, window: tuple) -> Tensor:
    cell, least, most = window
    ahead, aside = sign * (strips.along[run] - u), abs(strips.across[run] - v)
    fits = (ahead >= least) & (ahead <= most) & (2 * aside <= torch.clamp_max(ahead, cell))
    return torch.where(fits, ahead * ahead + SIDEWAYS_COST * aside * aside, np.inf)
