"""What each function means in plain Python. `lowering` gives it that meaning in a kernel."""

from collections.abc import Iterable
from typing import Any

import torch

LANES = 16


def runs(count: int, width: int = LANES) -> Iterable[Any]:
    """Covers `range(count)`, which must hold at least one run. The last may overlap the others."""
    return [slice(None)]


def run_from(start: Any, width: int = LANES) -> Any:
    return slice(start, start + width)


def filled(value: float, width: int = LANES) -> Any:
    return torch.full([width], value)


def truncated(values: Any) -> Any:
    return values.int()


def lowest_bit(bits: Any) -> int:
    """The place of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1


def lane_sum(lanes: Any) -> float:
    return float(lanes.sum())


def lane_count(mask: Any) -> int:
    return int(mask.sum())


def as_bits(mask: Any) -> int:
    """Bit n is set if lane n is true."""
    return sum(1 << lane for lane, is_set in enumerate(mask) if is_set)
