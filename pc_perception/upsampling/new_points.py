"""What a generator makes, before it becomes a cloud."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pc_perception.cloud import Cloud


class NewPoints(NamedTuple):
    xyz: np.ndarray
    source: np.ndarray
    """For each, the measured point whose surface it lies on, and whose other fields it copies."""

    def added_to(self, measured: Cloud) -> Cloud:
        """The measured points, then the new ones."""
        dense = measured[np.concatenate([np.arange(len(measured)), self.source])]
        dense.xyz[len(measured) :] = self.xyz
        generated = np.ones(len(dense), bool)
        generated[: len(measured)] = False if measured.generated is None else measured.generated
        return replace(dense, generated=generated)

    def in_place_of(self, measured: Cloud) -> Cloud:
        """The new points alone."""
        return replace(measured[self.source], xyz=self.xyz, generated=np.ones(len(self.xyz), bool))


NO_POINTS = NewPoints(np.empty((0, 3), np.float32), np.empty(0, np.int32))
