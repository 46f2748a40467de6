"""A scan as its sensor sees it, and the gaps in it.

A point's nearest neighbours in space lie on its own ring, so filling in between them only thickens
the ring. What a scan lacks lies between a point and the next one *above it in view*: a gap.
"""

from typing import NamedTuple

import numpy as np

from pc_perception.ops.directions import angular_spacing, next_along
from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_distance

WIDEST_GAP = np.radians(7)
NEAREST_RANGE = 0.05


class View(NamedTuple):
    """A point with no neighbour on some side names itself."""

    xyz: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray
    distance: np.ndarray
    above: np.ndarray
    below: np.ndarray
    left: np.ndarray
    right: np.ndarray
    spacing: float
    measured: int
    """The points from this one on are stand-ins: see `with_open_gaps`."""


def polar(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Azimuth, elevation and distance."""
    x, y, z = np.ascontiguousarray(xyz.T)
    flat = x * x + y * y
    return np.arctan2(y, x), np.arctan2(z, np.sqrt(flat)), np.sqrt(flat + z * z)


def look_around(xyz: np.ndarray) -> View:
    """`xyz` is relative to the sensor, with z up."""
    azimuth, elevation, distance = polar(xyz)
    spacing = angular_spacing(azimuth, elevation)
    above, below = next_along(elevation, azimuth, 1.25 * spacing, 0.5 * spacing, WIDEST_GAP)
    left, right = next_along(azimuth, elevation, 1.25 * spacing, 0.1 * spacing, 4 * spacing)
    distance = distance.clip(min=NEAREST_RANGE)
    return View(xyz, azimuth, elevation, distance, above, below, left, right, spacing, len(xyz))


def with_open_gaps(view: View) -> View:
    """Under each point with nothing below it, a stand-in for where its surface would go on.

    Only downward: what a sensor sees stands on something, but may have the sky above it.
    """
    own = np.arange(view.measured, dtype=np.int32)
    lowest = own[(view.below == own) & (view.above != own)]
    above = view.above[lowest]
    elevation = (2 * view.elevation[lowest] - view.elevation[above]).clip(min=-np.pi / 2)
    azimuth, distance = view.azimuth[lowest], view.distance[lowest]
    # On a plane, inverse range is linear in the viewing angle.
    distance = distance / (2 - distance / view.distance[above]).clip(0.9, 1.5)
    flat = distance * np.cos(elevation)
    xyz = np.column_stack(
        [flat * np.cos(azimuth), flat * np.sin(azimuth), distance * np.sin(elevation)]
    )
    alone = np.arange(len(lowest), dtype=np.int32) + view.measured
    stand_ins = xyz, azimuth, elevation, distance, lowest, alone, alone, alone
    joined = (np.concatenate(pair) for pair in zip(view[:8], stand_ins, strict=True))
    return View._make([*joined, view.spacing, view.measured])


@kernel
def wide_gaps(view: View, min_spacing: float) -> np.ndarray:
    """The lower ends of the gaps that are worth filling."""
    wide = np.empty(len(view.xyz), np.bool_)
    for lower, upper in enumerate(view.above):
        has_rays = min(view.distance[lower], view.distance[upper]) > NEAREST_RANGE
        wide[lower] = has_rays and squared_distance(view.xyz, lower, upper) > min_spacing**2
    return np.flatnonzero(wide)
