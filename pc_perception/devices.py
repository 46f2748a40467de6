"""Choosing where the networks run, and getting their inputs there."""

import os
from typing import TypeVar

import torch
from torch.utils._pytree import tree_map_only

Nest = TypeVar("Nest")


def own_device(name: str) -> str:
    """Under `torchrun`, plain "cuda" is the GPU of this process's local rank."""
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name


def checked_device(name: str) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in available:
        raise ValueError(f"device {name!r} is not available; torch sees {', '.join(available)}")
    return torch.device(name)


def moved_to(device: torch.device | str, nest: Nest) -> Nest:
    """The same nest of tuples and lists, with its tensors on `device`."""
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device, non_blocking=True), nest)
