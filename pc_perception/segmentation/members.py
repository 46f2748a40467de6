"""Which measured points belong to each object."""

from typing import NamedTuple

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.ops.jit import kernel
from pc_perception.ops.voxels import group_by_key


class Members(NamedTuple):
    ids: np.ndarray
    """The cloud's instances, in rising order."""
    rows: np.ndarray
    """The points of one object after another."""
    starts: np.ndarray
    counts: np.ndarray


def find_members(cloud: Cloud) -> Members:
    if cloud.instance is None or cloud.label is None:
        raise ValueError("the cloud has no objects yet: segment it first")
    rows = np.flatnonzero((cloud.instance > 0) & cloud.is_evidence())
    ids, object_of = group_by_key(cloud.instance.take(rows).astype(np.int64))
    counts = np.bincount(object_of)
    starts = np.cumsum(counts) - counts
    return Members(ids, _sorted_by_object(rows, object_of, starts), starts, counts)


@kernel
def _sorted_by_object(rows: np.ndarray, object_of: np.ndarray, starts: np.ndarray) -> np.ndarray:
    places, result = starts.copy(), np.empty_like(rows)
    for member, owner in enumerate(object_of):
        result[places[owner]] = rows[member]
        places[owner] += 1
    return result
