"""The twin of `pc_perception.ops.neighbours`. It tries every pair, and holds none in memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pc_perception.ops import hits as cpu_hits

INDEX_BITS = tl.constexpr(cpu_hits.INDEX_BITS)
NO_HIT = tl.constexpr(cpu_hits.NO_HIT)
QUERIES = tl.constexpr(16)
POINTS = tl.constexpr(128)


def search(xyz: Tensor, queries: Tensor, count: int, radius: float, by_index: bool) -> Tensor:
    (sets, asked, _), slots = queries.shape, triton.next_power_of_2(max(count, 2))
    hits = xyz.new_full((sets, asked, slots), cpu_hits.NO_HIT, dtype=torch.int64)
    # No hit is less than this, so the slots beyond `count` stay out of the way.
    hits[..., count:] = -1
    if hits.numel() and xyz.numel():
        limit = xyz.new_full([1], radius).square()
        grid = (sets * triton.cdiv(asked, QUERIES.value),)
        _search[grid](xyz, queries, limit, hits, xyz.shape[1], asked, slots, by_index)
    return hits[..., :count].sort().values


@triton.jit(do_not_specialize=["points", "asked"])
def _search(
    xyz: tl.tensor,
    queries: tl.tensor,
    limit: tl.tensor,
    hits: tl.tensor,
    points: int,
    asked: int,
    slots: tl.constexpr,
    by_index: tl.constexpr,
) -> None:
    """Each better hit takes the slot of a query's worst."""
    tiles = tl.cdiv(asked, QUERIES)
    which = (tl.program_id(0) // tiles).to(tl.int64)
    query = tl.program_id(0) % tiles * QUERIES + tl.arange(0, QUERIES)[:, None]
    row, is_asked, slot = which * asked + query, query < asked, tl.arange(0, slots)[None, :]
    x = tl.load(queries + 3 * row, is_asked, 0)
    y = tl.load(queries + 3 * row + 1, is_asked, 0)
    z = tl.load(queries + 3 * row + 2, is_asked, 0)
    best, start = tl.load(hits + row * slots + slot, is_asked, -1), tl.zeros((), tl.int32)
    while start < points:
        point = start + tl.arange(0, POINTS)[None, :]
        place, exists = xyz + 3 * (which * points + point), point < points
        a = tl.load(place, exists, 0) - x
        b = tl.load(place + 1, exists, 0) - y
        c = tl.load(place + 2, exists, 0) - z
        squared = a * a + b * b + c * c
        bits = tl.where(by_index, 0, squared.to(tl.int32, bitcast=True)).to(tl.int64)
        found = tl.where(exists & (squared < tl.load(limit)), bits << INDEX_BITS | point, NO_HIT)
        least, worst = tl.min(found, 1, keep_dims=True), tl.max(best, 1, keep_dims=True)
        while tl.max((least < worst).to(tl.int32)) > 0:
            given_up = tl.min(tl.where(best == worst, slot, slots), 1, keep_dims=True)
            best = tl.where((slot == given_up) & (least < worst), least, best)
            found = tl.where(found == least, NO_HIT, found)
            least, worst = tl.min(found, 1, keep_dims=True), tl.max(best, 1, keep_dims=True)
        start += POINTS
    tl.store(hits + row * slots + slot, best, is_asked)
