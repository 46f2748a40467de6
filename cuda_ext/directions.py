"""The twin of `pc_perception.ops.directions`."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pc_perception.ops import directions

SIDEWAYS_COST = tl.constexpr(directions.SIDEWAYS_COST)
MOST_CANDIDATES = tl.constexpr(directions.RUN * directions.MOST_RUNS)
POINTS = tl.constexpr(512)


def next_along(
    along: Tensor, across: Tensor, cell: float, least: float, most: float
) -> tuple[Tensor, Tensor]:
    along, across, count = along - along.min(), across - across.min(), len(along)
    # The strips lie end to end, so that one sort and one search serve them all.
    length = along.max().double() + 2 * most
    places, order = ((across / cell).floor().double() * length + along).sort()
    found = []
    for sign in 1, -1:
        best = torch.arange(count, dtype=torch.int32, device=along.device)
        cost = torch.full_like(along, torch.inf)
        for half in -0.5, 0.5:
            own = (across / cell + half).floor().double() * length + along
            first = torch.searchsorted(places, own + sign * least) - int(sign < 0)
            end = torch.searchsorted(places, own + sign * most) - int(sign < 0)
            tables = along, across, order, first, end, best, cost
            _walk[(triton.cdiv(count, POINTS.value),)](*tables, count, cell, sign)
        found.append(best)
    return found[0], found[1]


@triton.jit(do_not_specialize=["count"])
def _walk(
    along: tl.tensor,
    across: tl.tensor,
    order: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    bests: tl.tensor,
    costs: tl.tensor,
    count: int,
    cell: float,
    sign: tl.constexpr,
) -> None:
    """Each point walks along one strip, until nothing further can beat its best."""
    point = tl.program_id(0) * POINTS + tl.arange(0, POINTS)
    exists = point < count
    u, v = tl.load(along + point, exists, 0), tl.load(across + point, exists, 0)
    best, best_cost = tl.load(bests + point, exists, 0), tl.load(costs + point, exists, 0)
    place = tl.load(first + point, exists, 0)
    left = tl.minimum(sign * (tl.load(end + point, exists, 0) - place), MOST_CANDIDATES)
    while tl.max(left) > 0:
        other = tl.load(order + place, left > 0, 0)
        ahead, aside = sign * (tl.load(along + other) - u), tl.abs(tl.load(across + other) - v)
        cost = ahead * ahead + SIDEWAYS_COST * aside * aside
        wins = (left > 0) & (2 * aside <= tl.minimum(ahead, cell)) & (cost < best_cost)
        best, best_cost = tl.where(wins, other.to(tl.int32), best), tl.where(wins, cost, best_cost)
        place, left = place + sign, tl.where(ahead * ahead < best_cost, left - 1, 0)
    tl.store(bests + point, best, exists)
    tl.store(costs + point, best_cost, exists)
