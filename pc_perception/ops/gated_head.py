"""A head of JISS as one operation, so that what passes between its steps stays in cache."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pc_perception.ops.jit import kernel, lean_kernel
from pc_perception.ops.lanes import LANES, filled, lane_sum, runs
from pc_perception.ops.linear import NOTHING, TILE, multiply
from pc_perception.workers import share_rows


def gated_head(
    own: Tensor, other: Tensor, for_own: Tensor, for_other: Tensor, bias: Tensor, *last: Tensor
) -> Tensor:
    """`relu(gate * (own @ for_own + other @ for_other) + bias) @ last[0] + last[1]`, on the CPU.

    The gate is `sigmoid(mean(own) + mean(other) / 2)` of each row. `other` may be a single row.
    """
    outputs = len(last[1])
    weights, offsets = (functional.pad(each, (0, max(LANES - outputs, 0))) for each in last)
    out = own.new_empty(len(own), len(offsets))
    tensors = own, other, for_own, for_other, bias, weights, offsets[None], out
    arrays = [each.contiguous().numpy() for each in tensors]
    share_rows(
        lambda rows: _head(rows.start, rows.stop, *arrays), len(out), 3 * len(out) * for_own.numel()
    )
    return out[:, :outputs]


@kernel
def _head(
    start: int,
    stop: int,
    own: np.ndarray,
    other: np.ndarray,
    for_own: np.ndarray,
    for_other: np.ndarray,
    bias: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    given, no = np.empty((TILE, own.shape[1]), np.float32), np.bool_(False)
    given[:] = other[0]
    nothing = NOTHING.copy()
    from_other, hidden = (
        np.empty((TILE, len(bias)), np.float32),
        np.empty((TILE, len(bias)), np.float32),
    )
    for row in range(start, stop, TILE):
        first = min(row, stop - TILE)
        mine = own[first : first + TILE]
        if len(other) > 1:
            given = other[first : first + TILE]
        if len(other) > 1 or row == start:
            multiply(given, for_other, nothing, no, from_other)
        multiply(mine, for_own, from_other, no, hidden)
        _gate(mine, given, bias, hidden)
        multiply(hidden, weights, offsets, no, out[first : first + TILE])


@lean_kernel
def _gate(own: np.ndarray, other: np.ndarray, bias: np.ndarray, hidden: np.ndarray) -> None:
    for row in range(TILE):
        total = filled(0)
        for run in runs(own.shape[1]):
            total += own[row][run] + other[row][run] / 2
        gate = 1 / (1 + np.exp(np.float32(-lane_sum(total) / own.shape[1])))
        for run in runs(len(bias)):
            hidden[row][run] = torch.clamp_min(gate * hidden[row][run] + bias[run], 0)
