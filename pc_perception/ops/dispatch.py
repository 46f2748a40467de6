"""How one call serves the CPU and CUDA."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.jit import lean_kernel
from pc_perception.ops.lanes import LANES


def on_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu


def is_cpu_inference(tensor: Tensor) -> bool:
    """Whether a kernel may stand in for torch's own operations."""
    return on_cpu(tensor) and tensor.dtype == torch.float32 and not torch.is_grad_enabled()


def twinned(for_arrays: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a NumPy function take tensors too. CUDA tensors go to its namesake in `cuda_ext`.

    The first argument decides. Results are arrays or tensors, as it is.
    """

    @wraps(for_arrays, updated=())
    def call(first: Any, *others: Any) -> Any:
        if not isinstance(first, Tensor):
            return for_arrays(first, *others)
        if on_cpu(first):
            return _as_tensors(for_arrays(*_as_arrays((first, *others))))
        twins = import_module(f"cuda_ext.{for_arrays.__module__.rpartition('.')[2]}")
        with torch.cuda.device_of(first):
            return getattr(twins, for_arrays.__name__)(first, *others)

    return call


def formula(function: Callable[..., None]) -> Callable[..., None]:
    """A function over `lanes.runs` of its first argument, which needs no twin.

    It is compiled for the CPU, and runs as written on CUDA tensors, and on less than one run.
    """
    compiled = lean_kernel(function)

    @wraps(function)
    def call(first: Tensor, *others: Any) -> None:
        if on_cpu(first) and len(first) >= LANES:
            compiled(*_as_arrays((first, *others)))
        else:
            function(first, *others)

    return call


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.contiguous().numpy(force=True)
    return _mapped(_as_arrays, value) if isinstance(value, tuple) else value


def _as_tensors(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value)
    return _mapped(_as_tensors, value) if isinstance(value, tuple) else value


def _mapped(convert: Callable[[Any], Any], values: tuple) -> tuple:
    return getattr(values, "_make", tuple)(map(convert, values))
