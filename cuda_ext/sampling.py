"""The twin of `pc_perception.ops.sampling`."""

import torch
import triton
import triton.language as tl
from torch import Tensor

POINTS = tl.constexpr(2048)


def farthest_in_sets(xyz: Tensor, eligible: Tensor, count: int) -> Tensor:
    # Squared, to the nearest pick. A point at -1 is out of the running.
    distance = torch.where(eligible, torch.inf, -1.0).float().contiguous()
    picks = xyz.new_zeros(len(xyz), count, dtype=torch.int32)
    if picks.numel():
        columns = xyz.float().mT.contiguous()
        _farthest[(len(xyz),)](columns, distance, picks, xyz.shape[1], count, num_warps=16)
    return picks


@triton.jit(do_not_specialize=["points", "count"])
def _farthest(
    columns: tl.tensor, distance: tl.tensor, picks: tl.tensor, points: int, count: int
) -> None:
    """One program for each set."""
    which = tl.program_id(0).to(tl.int64)
    xs = columns + which * 3 * points
    ys, zs = xs + points, xs + 2 * points
    distance += which * points
    pick, number = tl.zeros((), tl.int32), tl.full((), 1, tl.int32)
    while number < count:
        x, y, z = tl.load(xs + pick), tl.load(ys + pick), tl.load(zs + pick)
        best, farthest, start = pick, tl.full((), -1, tl.float32), tl.zeros((), tl.int32)
        while start < points:
            point = start + tl.arange(0, POINTS)
            exists = point < points
            a = tl.load(xs + point, exists, 0) - x
            b = tl.load(ys + point, exists, 0) - y
            c = tl.load(zs + point, exists, 0) - z
            before = tl.where(point == pick, -1.0, tl.load(distance + point, exists, -1))
            now = tl.minimum(before, a * a + b * b + c * c)
            tl.store(distance + point, now, exists)
            most, where = tl.max(now, axis=0, return_indices=True)
            best = tl.where(most > farthest, start + where, best)
            farthest = tl.maximum(most, farthest)
            start += POINTS
        tl.debug_barrier()
        pick = best
        tl.store(picks + which * count + number, pick)
        number += 1
