"""The processes that `torchrun` starts for one run. Without it, there is just this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pc_perception.devices import checked_device, own_device

Value = TypeVar("Value")


class Process(NamedTuple):
    rank: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Only the leader touches the run's folder, so the machines need not share a disk."""
        return self.rank == 0

    def from_leader(self, make: Callable[[], Value]) -> Value:
        if not distributed.is_initialized():
            return make()
        box: list = [make() if self.leads else None]
        distributed.broadcast_object_list(box)
        return box[0]

    def in_step(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the processes."""
        if not distributed.is_initialized():
            return network
        return DistributedDataParallel(network)


@contextmanager
def this_process(device_name: str) -> Iterator[Process]:
    if "WORLD_SIZE" not in os.environ:
        yield Process(0, checked_device(device_name))
        return
    device = checked_device(own_device(device_name))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Process(distributed.get_rank(), device)
    finally:
        distributed.destroy_process_group()
