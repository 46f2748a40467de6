"""A matrix product with its bias and ReLU, in one pass. The networks spend most time here."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.dispatch import is_cpu_inference, on_cpu
from pc_perception.ops.jit import HAS_AVX512, inlined, lean_kernel
from pc_perception.ops.lanes import LANES, filled, runs
from pc_perception.workers import share_rows

ROWS = 6
# A `b` of up to so many numbers stays in the first cache. Of a larger one, a strip at a time does.
SMALL = 4096
# The rows that share one such strip, and that a fused operation takes through all of its steps.
TILE = 8 * ROWS
# The rows whose share of a weight's gradient is summed while they are in the second cache.
CHUNK = 1024
NOTHING = np.zeros((1, 1), np.float32)


def can_fuse(features: Tensor) -> bool:
    """Whether these points × channels may go through a fused operation."""
    rows, channels = features.shape
    return rows >= TILE and channels % LANES == 0 and is_cpu_inference(features)


def matmul(a: Tensor, b: Tensor, add: Tensor | None = None, relu: bool = False) -> Tensor:
    """`a @ b + add`, where `add` is a row, a column or a whole matrix."""
    rows, columns = a.shape[0], b.shape[1]
    if rows < ROWS or columns < LANES or not is_cpu_inference(b):
        if _trains_faster_here(a, b):
            out = _TallProduct.apply(a, b, add)
        else:
            out = a @ b if add is None else torch.addmm(add, a, b)
        return out.relu_() if relu else out
    out = b.new_empty(rows, columns)
    left, right, result = a.contiguous().numpy(), b.contiguous().numpy(), out.numpy()
    start = NOTHING if add is None else add.contiguous().numpy().reshape(-1, add.shape[-1])

    def work(part: slice) -> None:
        multiply(left[part], right, start[part] if len(start) > 1 else start, relu, result[part])

    # A wide product is part of a chunk of points, and the chunks are what gets shared.
    share_rows(work, rows, left.size * columns if rows > columns else 0)
    return out


def _trains_faster_here(a: Tensor, b: Tensor) -> bool:
    """On one thread the kernel beats torch. Beside torch's threads, which spin, it does not."""
    is_tall = a.shape[0] >= CHUNK and min(b.shape) >= LANES
    return is_tall and on_cpu(b) and b.dtype == torch.float32 and torch.get_num_threads() == 1


class _TallProduct(torch.autograd.Function):
    """Autograd is off in both methods, so `matmul` runs the kernel."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, add: Tensor | None) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.added_shape = None if add is None else add.shape
        return matmul(a, b, add)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        (a, b), gradient = ctx.saved_tensors, gradient.contiguous()
        return (
            matmul(gradient, b.T) if ctx.needs_input_grad[0] else None,
            _transposed_product(a.contiguous().numpy(), gradient.numpy()),
            gradient.sum_to_size(ctx.added_shape) if ctx.needs_input_grad[2] else None,
        )


def _transposed_product(a: np.ndarray, b: np.ndarray) -> Tensor:
    """`a.T @ b`, of two tall matrices."""
    total, part = np.zeros((2, a.shape[1], b.shape[1]), np.float32)
    for first in range(0, len(a), CHUNK):
        multiply(a[first : first + CHUNK].T, b[first : first + CHUNK], NOTHING, False, part)
        total += part
    return torch.from_numpy(total)


@lean_kernel
def multiply(a: np.ndarray, b: np.ndarray, add: np.ndarray, relu: bool, out: np.ndarray) -> None:
    """It takes at least `ROWS` rows and one run of columns, which together fill the registers."""
    together, floor = ROWS if b.size <= SMALL else TILE, 0 if relu else -np.inf
    for block in range(0, len(a), together):
        rows = range(block, min(block + together, len(a)), ROWS)
        # AVX-512 has the registers for two runs, and needs both to keep its multipliers busy.
        if HAS_AVX512 and b.shape[1] % 32 == 0:
            for wide in runs(b.shape[1], 32):
                _multiply_strip(a, b, add, floor, out, rows, wide, filled(0, 32))
        else:
            for run in runs(b.shape[1]):
                _multiply_strip(a, b, add, floor, out, rows, run, filled(0))


@inlined
def _multiply_strip(
    a: Any, b: Any, add: Any, floor: float, out: Any, rows: range, run: slice, zero: Tensor
) -> None:
    for row in rows:
        first = np.uint32(min(row, len(a) - ROWS))
        t0, t1, t2, t3, t4, t5 = _start(add, first, run, zero)
        for k in range(len(b)):
            strip = b[k][run]
            t0 += a[first, k] * strip
            t1 += a[first + 1, k] * strip
            t2 += a[first + 2, k] * strip
            t3 += a[first + 3, k] * strip
            t4 += a[first + 4, k] * strip
            t5 += a[first + 5, k] * strip
        for offset, total in enumerate((t0, t1, t2, t3, t4, t5)):
            out[first + offset][run] = torch.clamp_min(total, floor)


@inlined
def _start(add: np.ndarray, first: int, run: slice, zero: Tensor) -> tuple[Tensor, ...]:
    if len(add) == 1:
        row = zero + add[0, 0] if add.size == 1 else add[0][run]
        return row, row, row, row, row, row
    a, b, c = add[first], add[first + 1], add[first + 2]
    d, e, f = add[first + 3], add[first + 4], add[first + 5]
    if len(a) == 1:
        return zero + a[0], zero + b[0], zero + c[0], zero + d[0], zero + e[0], zero + f[0]
    return a[run], b[run], c[run], d[run], e[run], f[run]
