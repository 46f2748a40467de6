"""What a generator makes, before it becomes a cloud."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pc_perception.cloud import Cloud, concatenate


class NewPoints(NamedTuple):
    xyz: np.ndarray
    source: np.ndarray
    """For each, the measured point whose surface it lies on, and whose other fields it copies."""

    def added_to(self, measured: Cloud) -> Cloud:
        """The measured points, then the new ones."""
        if measured.generated is None:
            measured = replace(measured, generated=np.zeros(len(measured), bool))
        return concatenate([measured, self.in_place_of(measured)])

    def in_place_of(self, measured: Cloud) -> Cloud:
        """The new points alone."""
        own = {"xyz": self.xyz, "generated": np.ones(len(self.xyz), bool)}
        copied = {name: array for name, array in measured.arrays().items() if name not in own}
        return Cloud(**own, **{name: x.take(self.source, axis=0) for name, x in copied.items()})


NO_POINTS = NewPoints(np.empty((0, 3), np.float32), np.empty(0, np.int32))
