"""The twins of `pc_perception.ops.sparse_conv`."""

import triton
import triton.language as tl
from torch import Tensor

from pc_perception.ops import voxels

TAP_BITS = tl.constexpr(voxels.TAP_BITS)
TAP_MASK = tl.constexpr(voxels.TAP_MASK)
ROWS = tl.constexpr(64)
COLUMNS = tl.constexpr(32)


def convolve(
    features: Tensor, weights: Tensor, starts: Tensor, entries: Tensor, out: Tensor
) -> None:
    _convolve[_tiles(out)](features, weights, starts, entries, out, *out.shape)


def correlate(
    features: Tensor, gradient: Tensor, starts: Tensor, entries: Tensor, out: Tensor
) -> None:
    tiles = _tiles(gradient)
    # A sum per tile, added up afterwards: atomics on so few weights would queue.
    sums = out.new_empty(tiles[0], *out.shape)
    _correlate[tiles](features, gradient, starts, entries, sums, *gradient.shape, len(out))
    out += sums.sum(dim=0)


def _tiles(table: Tensor) -> tuple[int, int]:
    return -(-table.shape[0] // ROWS.value), -(-table.shape[1] // COLUMNS.value)


@triton.jit
def _tile(starts: tl.tensor, count: int, channels: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This program's voxels and channels, and where each voxel's links start and end."""
    voxel = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    start = tl.load(starts + voxel, voxel < count, 0)
    end = tl.load(starts + voxel + 1, voxel < count, 0)
    return voxel, channel, start, end


@triton.jit(do_not_specialize=["count"])
def _convolve(
    features: tl.tensor,
    weights: tl.tensor,
    starts: tl.tensor,
    entries: tl.tensor,
    out: tl.tensor,
    count: int,
    channels: tl.constexpr,
) -> None:
    voxel, channel, cursor, end = _tile(starts, count, channels)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    remaining = tl.max(end - cursor)
    while remaining > 0:
        entry = tl.load(entries + cursor, cursor < end, 0)
        live = (cursor < end) & (channel < channels)
        source = tl.load(features + (entry >> TAP_BITS).to(tl.int64) * channels + channel, live, 0)
        total += source * tl.load(weights + (entry & TAP_MASK) * channels + channel, live, 0)
        cursor += 1
        remaining -= 1
    tl.store(out + voxel * channels + channel, total, (voxel < count) & (channel < channels))


@triton.jit(do_not_specialize=["count"])
def _correlate(
    features: tl.tensor,
    gradient: tl.tensor,
    starts: tl.tensor,
    entries: tl.tensor,
    sums: tl.tensor,
    count: int,
    channels: tl.constexpr,
    taps: tl.constexpr,
) -> None:
    voxel, channel, cursor, end = _tile(starts, count, channels)
    inside = channel < channels
    upstream = tl.load(gradient + voxel * channels + channel, (voxel < count) & inside, 0)
    for tap in range(taps):
        entry = tl.load(entries + cursor, cursor < end, TAP_MASK)
        used = (entry & TAP_MASK) == tap
        row = (entry >> TAP_BITS).to(tl.int64)
        source = tl.load(features + row * channels + channel, used & inside, 0)
        total = tl.sum(source * upstream, axis=0, keep_dims=True)
        tl.store(sums + (tl.program_id(0) * taps + tap) * channels + channel, total, inside)
        cursor += used.to(tl.int32)
