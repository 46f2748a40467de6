"""What the tracker needs of one cloud's objects."""

from typing import NamedTuple

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.segmentation.members import find_members

SAMPLE_SIZE = 192
# Here and in the tracks, a complex number holds x and y, so that a product is a turn.
OBJECT = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("count", np.int64),
        ("centre", complex),
        ("height", float),
        ("radius", float),
    ]
)


class Sightings(NamedTuple):
    """Along the levelled axes, relative to the sensor."""

    objects: np.ndarray
    """One `OBJECT` each, in order of `instance`."""
    samples: np.ndarray
    """`SAMPLE_SIZE` points of each. An object with fewer repeats them."""


def sighted(cloud: Cloud, mounting: Mounting) -> Sightings:
    ids, rows, starts, counts = find_members(cloud)
    assert cloud.label is not None
    picks = rows[starts[:, None] + counts[:, None] * np.arange(SAMPLE_SIZE) // SAMPLE_SIZE]
    samples = mounting.from_sensor(cloud.xyz.take(picks.ravel(), axis=0)).reshape(*picks.shape, 3)
    flat = samples[..., 0] + 1j * samples[..., 1]
    objects = np.zeros(len(ids), OBJECT)
    objects["id"], objects["label"], objects["count"] = ids, cloud.label[picks[:, 0]], counts
    objects["centre"], objects["radius"] = flat.mean(axis=1), flat.std(axis=1)
    objects["height"] = samples[..., 2].mean(axis=1)
    return Sightings(objects, samples)
