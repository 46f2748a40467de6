"""This process's part of the work, when `torchrun` has started several."""

import os
from dataclasses import replace
from typing import NamedTuple

from pc_perception.settings import PipelineSettings

# Each process numbers its objects from its own multiple of this.
IDS_PER_PROCESS = 1_000_000


class Share(NamedTuple):
    """They never talk to each other, so a slow one holds none up."""

    rank: int = 0
    processes: int = 1

    @classmethod
    def of_this_process(cls) -> "Share":
        # A cluster may set the other two for a job that is not ours to share.
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls()
        return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @property
    def first_id(self) -> int:
        return 1 + self.rank * IDS_PER_PROCESS

    def of(self, frames: int) -> slice:
        """An unbroken run, so that objects can be tracked through it."""
        start, stop = (frames * rank // self.processes for rank in (self.rank, self.rank + 1))
        return slice(start, stop)

    def adapted(self, settings: PipelineSettings) -> PipelineSettings:
        """With a GPU of its own, and its part of the cores."""
        if self.processes == 1:
            return settings
        # They import torch, which a refusal should not wait for.
        from pc_perception.devices import own_device
        from pc_perception.workers import default_threads

        threads = settings.threads or default_threads(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        return replace(settings, device=own_device(settings.device), threads=threads)
