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
# Stands before the first point and after the last, too far to the side to be anyone's neighbour.
NOWHERE = 1e6


class Strips(NamedTuple):
    """Points sorted into strips one cell wide, and within a strip into rows one cell long."""

    along: np.ndarray
    across: np.ndarray
    order: np.ndarray
    """Which point each is. All three have `RUN` places of padding at each end."""
    starts: np.ndarray
    """Strips × rows: the place of each cell's first point. The outermost cells are empty."""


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
    shape = int(across.max() / cell) + 4, int(along.max() / cell) + 4
    strips, found = _sorted(along, across, cell, shape), np.empty((2, len(along)), np.int32)
    _search(strips, np.float32(cell), np.float32(least), np.float32(most), found)
    return found[0], found[1]


@kernel
def _sorted(along: np.ndarray, across: np.ndarray, cell: float, shape: tuple[int, int]) -> Strips:
    cell_of = np.empty(len(along), np.uint32)
    for point in range(len(along)):
        cell_of[point] = np.int32(across[point] / cell + 1) * shape[1] + np.int32(
            along[point] / cell + 1
        )
    starts = np.zeros(shape[0] * shape[1], np.uint32)
    for each in cell_of:
        starts[each] += 1
    end = np.uint32(RUN)
    for number in range(len(starts)):
        starts[number] = end = np.uint32(end + starts[number])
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
    for side in range(2):
        sign = np.float32(1 - 2 * side)
        for place in range(RUN, len(order) - RUN):
            u, v = along[place], across[place]
            # The two strips that it lies between, from the first row that is far enough.
            strip, row = np.uint32(v / cell + 0.5), np.uint32((u + sign * least) / cell + 1) + side
            first, second = starts[strip, row] - side * RUN, starts[strip + 1, row] - side * RUN
            best, best_cost = place, np.float32(np.inf)
            for _ in range(MOST_RUNS):
                one = _costs(
                    along[run_from(first, RUN)] - u,
                    across[run_from(first, RUN)] - v,
                    sign,
                    cell,
                    least,
                    most,
                )
                two = _costs(
                    along[run_from(second, RUN)] - u,
                    across[run_from(second, RUN)] - v,
                    sign,
                    cell,
                    least,
                    most,
                )
                cost: Any = torch.amin(torch.minimum(one, two))
                lane = lowest_bit(as_bits(one == cost) | as_bits(two == cost) << RUN)
                cheapest = first + lane if lane < RUN else second + lane - RUN
                best, best_cost = cheapest if cost < best_cost else best, min(cost, best_cost)
                # A row is not sorted within, so what follows may be up to a cell nearer.
                reach, step = min(np.sqrt(best_cost), most) + cell, RUN - 2 * side * RUN
                on_first = _goes_on(strips, strip, first, side, sign, u, reach)
                on_second = _goes_on(strips, strip + 1, second, side, sign, u, reach)
                if not (on_first | on_second):
                    break
                first, second = first + step * on_first, second + step * on_second
            found[side, order[place]] = order[np.uint32(best)]


@inlined
def _costs(
    along: Tensor, across: Tensor, sign: float, cell: float, least: float, most: float
) -> Tensor:
    ahead, aside = sign * along, abs(across)
    fits = (ahead >= least) & (ahead <= most) & (2 * aside <= torch.clamp_max(ahead, cell))
    return torch.where(fits, ahead * ahead + SIDEWAYS_COST * aside * aside, np.inf)


@inlined
def _goes_on(
    strips: Strips, strip: int, run: int, side: int, sign: float, u: float, reach: float
) -> bool:
    """Whether the strip has more points beyond this run, and they may be within reach."""
    last = run + (RUN - 1) * (1 - side)
    has_more = last > strips.starts[strip, 0] if side else last + 1 < strips.starts[strip, -1]
    return has_more & (sign * (strips.along[np.uint32(last)] - u) < reach)
