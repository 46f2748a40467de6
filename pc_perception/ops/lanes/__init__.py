"""Teaches numba the CPU's vector registers, so that a kernel works on a run of items at a time.

    for run in runs(len(out)):
        out[run] = torch.where(x[run] > 0, table[index[run]], 0.0)

An array indexed by a `Run` gives `Lanes`, which take operators, index other arrays, and go through
a few of torch's functions. Plain Python runs the same lines once, on whole tensors. LLVM picks
the instructions: AVX2, AVX-512 or NEON. Nothing is checked against an array's bounds.
"""

from pc_perception.ops.lanes import lowering  # noqa: F401  (it registers itself with numba)
from pc_perception.ops.lanes.functions import (
    LANES,
    as_bits,
    filled,
    lane_count,
    lane_sum,
    lowest_bit,
    run_from,
    runs,
    truncated,
)

__all__ = [
    "LANES",
    "as_bits",
    "filled",
    "lane_count",
    "lane_sum",
    "lowest_bit",
    "run_from",
    "runs",
    "truncated",
]
