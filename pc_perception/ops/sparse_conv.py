"""Depthwise convolution over linked voxels, with gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import inlined, kernel, lean_kernel
from pc_perception.ops.lanes import LANES, filled, runs
from pc_perception.ops.voxels import TAP_BITS, TAP_MASK, Links
from pc_perception.workers import share_rows

# Fetching a link's row takes as long as so many multiplications of a matrix product.
FETCHING = 12


def depthwise_conv(features: Tensor, weights: Tensor, links: Links, reverse: Links) -> Tensor:
    """Sum `features[input] * weights[tap]` over each output voxel's links.

    `reverse` holds the same links from the inputs' side, with the taps counted from the end. Within
    one level, it is `links` itself.
    """
    inputs, taps = reverse.starts.shape[0] - 1, 27 if links is reverse else 8
    shapes = (inputs, features.shape[-1]), (taps, features.shape[-1])
    is_float32 = features.dtype == weights.dtype == torch.float32
    if (features.shape, weights.shape) != shapes or not is_float32:
        raise ValueError(f"these links need float32 features and weights of shapes {shapes}")
    if torch.is_grad_enabled():
        return _DepthwiseConv.apply(features, weights, links, reverse)
    return _convolved(features, weights, links)


class _DepthwiseConv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weights: Tensor, links: Links, reverse: Links
    ) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.links, ctx.reverse = links, reverse
        return _convolved(features, weights, links)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        features, weights = ctx.saved_tensors
        weight_gradient = weights.new_zeros(weights.shape)
        correlate(features.contiguous(), gradient.contiguous(), *ctx.links, weight_gradient)
        return _convolved(gradient, weights.flip(0), ctx.reverse), weight_gradient, None, None


def _convolved(features: Tensor, weights: Tensor, links: Links) -> Tensor:
    channels = features.shape[1]
    if channels < LANES:
        features, weights = (functional.pad(x, (0, LANES - channels)) for x in (features, weights))
        return _convolved(features, weights, links)[:, :channels].clone()
    out = features.new_empty(links.starts.shape[0] - 1, channels)
    convolve(features.contiguous(), weights.contiguous(), *links, out)
    return out


@twinned
def convolve(
    features: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    out: np.ndarray,
) -> None:
    share_rows(
        lambda rows: convolve_rows(features, weights, starts[rows.start :], entries, out[rows]),
        len(out),
        FETCHING * len(entries) * out.shape[1],
    )


@lean_kernel
def convolve_rows(
    features: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    out: np.ndarray,
) -> None:
    channels = out.shape[1]
    for voxel in range(len(out)):
        around = entries[starts[voxel] : starts[voxel + 1]]
        # Where a voxel's links end is hard to predict, so the fewer passes over them the better.
        if channels % 64 == 0:
            for widest in runs(channels, 64):
                out[voxel][widest] = _summed(features, weights, around, widest, filled(0, 64))
        elif channels >= 32:
            for wide in runs(channels, 32):
                out[voxel][wide] = _summed(features, weights, around, wide, filled(0, 32))
        else:
            for run in runs(channels):
                out[voxel][run] = _summed(features, weights, around, run, filled(0))


@inlined
def _summed(features: Any, weights: Any, entries: np.ndarray, run: slice, total: Tensor) -> Tensor:
    for entry in entries:
        total += features[np.uint32(entry) >> TAP_BITS][run] * weights[entry & TAP_MASK][run]
    return total


@twinned
@kernel
def correlate(
    features: np.ndarray,
    gradient: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the gradient of `convolve`'s weights to `out`."""
    for voxel in range(len(gradient)):
        upstream = gradient[voxel]
        for entry in entries[starts[voxel] : starts[voxel + 1]]:
            source, total = features[entry >> TAP_BITS], out[entry & TAP_MASK]
            for channel in range(len(total)):
                total[channel] += source[channel] * upstream[channel]
