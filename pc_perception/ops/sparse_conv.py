"""Depthwise convolution over linked voxels, with gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.jit import kernel
from pc_perception.ops.voxels import TAP_BITS, TAP_MASK

LinkTensors = tuple[Tensor, Tensor]
"""`voxels.Links`, on the network's device."""


def depthwise_conv(
    features: Tensor, weights: Tensor, links: LinkTensors, reverse: LinkTensors
) -> Tensor:
    """Sum `features[input] * weights[tap]` over each output voxel's links.

    `reverse` holds the same links from the inputs' side, with the taps counted from the end.
    """
    return _DepthwiseConv.apply(features.contiguous(), weights.contiguous(), links, reverse)


class _DepthwiseConv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weights: Tensor, links: LinkTensors, reverse: LinkTensors
    ) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.links, ctx.reverse = links, reverse
        return _convolved(features, weights, links)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        features, weights = ctx.saved_tensors
        gradient = gradient.contiguous()
        weight_gradient = torch.zeros_like(weights)
        _run(correlate, features, gradient, *ctx.links, weight_gradient)
        return _convolved(gradient, weights.flip(0), ctx.reverse), weight_gradient, None, None


def _convolved(features: Tensor, weights: Tensor, links: LinkTensors) -> Tensor:
    out = features.new_empty(len(links[0]) - 1, features.shape[1])
    _run(convolve, features, weights, *links, out)
    return out


def _run(cpu_kernel: Callable[..., None], *tensors: Tensor) -> None:
    """Run a kernel below, or its namesake in `cuda_ext`."""
    if tensors[0].is_cuda:
        from cuda_ext import sparse_conv

        getattr(sparse_conv, cpu_kernel.__name__)(*tensors)
    else:
        cpu_kernel(*(tensor.detach().numpy() for tensor in tensors))


@kernel
def convolve(
    features: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    out: np.ndarray,
) -> None:
    for voxel in range(len(out)):
        total = out[voxel]
        total[:] = 0
        for entry in entries[starts[voxel] : starts[voxel + 1]]:
            source, weight = features[entry >> TAP_BITS], weights[entry & TAP_MASK]
            for channel in range(len(total)):
                total[channel] += source[channel] * weight[channel]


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
