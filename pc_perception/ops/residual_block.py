"""The backbone's block as one operation, so that what passes between its steps stays in cache."""

import numpy as np
from torch import Tensor

from pc_perception.ops.jit import kernel
from pc_perception.ops.linear import TILE, multiply
from pc_perception.ops.sparse_conv import convolve_rows
from pc_perception.ops.voxels import Links
from pc_perception.workers import share_rows


def residual_block(
    features: Tensor, links: Links, taps: Tensor, expand: Tensor, bias: Tensor, project: Tensor
) -> Tensor:
    """`features + relu(depthwise_conv(features, taps) @ expand + bias) @ project`, on the CPU."""
    out = features.new_empty(features.shape)
    tensors = features, *links, taps, expand, bias[None], project, out
    arrays = [each.contiguous().numpy() for each in tensors]
    share_rows(
        lambda part: _block(part.start, part.stop, *arrays), len(out), 3 * len(out) * expand.numel()
    )
    return out


@kernel
def _block(
    start: int,
    stop: int,
    features: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    taps: np.ndarray,
    expand: np.ndarray,
    bias: np.ndarray,
    project: np.ndarray,
    out: np.ndarray,
) -> None:
    around = np.empty((TILE, len(expand)), np.float32)
    hidden = np.empty((TILE, len(project)), np.float32)
    for row in range(start, stop, TILE):
        first = min(row, stop - TILE)
        tile = slice(first, first + TILE)
        convolve_rows(features, taps, starts[first:], entries, around)
        multiply(around, expand, bias, np.bool_(True), hidden)
        multiply(hidden, project, features[tile], np.bool_(False), out[tile])
