"""Finds and describes the gaps of a scan.

A point's nearest neighbours in space lie on its own ring, so filling in between them only thickens
the ring. What a scan lacks lies between a point and the next one *above it in view*: a gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.directions import angular_spacing, next_along
from pc_perception.ops.jit import kernel

WIDEST_GAP = np.radians(7)
NEAREST_RANGE = 0.05
FEATURES = 26
SURFACES = 5


class Gaps(NamedTuple):
    """The last axis of every tensor runs over the gaps, which keeps small networks fast."""

    features: Tensor
    """FEATURES × gaps."""
    surfaces: Tensor
    """2 × SURFACES × gaps: each surface's inverse range at the lower and the upper end."""
    rays: Tensor
    """2 × 3 × gaps: the unit vectors toward the two ends."""


class View(NamedTuple):
    """A scan as its sensor sees it. A point with no neighbour on some side names itself."""

    xyz: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray
    distance: np.ndarray
    above: np.ndarray
    below: np.ndarray
    left: np.ndarray
    right: np.ndarray
    spacing: float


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
    return View(xyz, azimuth, elevation, distance, above, below, left, right, spacing)


@kernel
def wide_gaps(view: View, min_spacing: float) -> np.ndarray:
    """The lower ends of the gaps that are worth filling."""
    wide = np.empty(len(view.xyz), np.bool_)
    for lower, upper in enumerate(view.above):
        has_rays = min(view.distance[lower], view.distance[upper]) > NEAREST_RANGE
        wide[lower] = has_rays and _length(view.xyz, lower, upper) > min_spacing
    return np.flatnonzero(wide)


def describe(view: View, lower_ends: np.ndarray) -> Gaps:
    lower, upper = _End(view, lower_ends), _End(view, view.above.take(lower_ends))
    angle, deeper = upper.elevation - lower.elevation, upper.distance - lower.distance
    rising, about_lower = lower.continued(_End(view, view.below.take(lower.index)), upper)
    falling, about_upper = upper.continued(_End(view, view.above.take(upper.index)), lower)
    # Each is scaled so that the differences that matter are about 1.
    features = np.array(
        [
            angle / 0.02,
            angle / (3 * view.spacing),
            lower.distance / 15,
            lower.elevation * 2,
            deeper / 0.6,
            deeper / (3 * angle * lower.distance),
            (view.azimuth.take(upper.index) - view.azimuth.take(lower.index)) * 4 / view.spacing,
            (view.elevation.take(view.below.take(upper.index)) - lower.elevation) * 4 / angle,
            *about_lower,
            *about_upper,
            *lower.sideways(),
            *upper.sideways(),
        ]
    )
    features /= 0.4 + 0.4 * np.abs(features)
    # The candidates: the plane between the ends, and each end's surface, flat or continued.
    low, high = 1 / lower.distance, 1 / upper.distance
    surfaces = np.array([[low, low, high, low, falling], [high, low, high, rising, high]])
    rays = np.array([view.xyz.take(end.index, axis=0).T / end.distance for end in (lower, upper)])
    return Gaps(*map(torch.from_numpy, (features, surfaces, rays)))


class _End:
    """One end of each gap."""

    def __init__(self, view: View, index: np.ndarray) -> None:
        self.view, self.index = view, index
        self.elevation, self.distance = view.elevation.take(index), view.distance.take(index)

    def continued(self, behind: _End, across: _End) -> tuple[np.ndarray, list[np.ndarray]]:
        """The inverse range that this surface would have across the gap, and features of that."""
        angle = np.abs(across.elevation - self.elevation)
        step = np.abs(behind.elevation - self.elevation) / angle
        # On a plane, inverse range is linear in the viewing angle.
        slope = (1 - self.distance / behind.distance) / (step + 1e-6)
        inverse = np.minimum(np.maximum(1 + slope, 0.4), 2.5) / self.distance
        return inverse, [step, (1 / inverse - across.distance) / 0.3, slope / (3 * angle)]

    def sideways(self) -> Iterator[np.ndarray]:
        """Whether there are neighbours along the ring, and how much deeper they lie."""
        for along in self.view.left, self.view.right:
            near = along.take(self.index)
            yield near == self.index
            yield (self.view.distance.take(near) - self.distance) / 0.1
            yield (self.view.distance.take(along.take(along.take(near))) - self.distance) / 0.2


@kernel
def _length(xyz: np.ndarray, a: int, b: int) -> float:
    x, y, z = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
    return np.sqrt(x * x + y * y + z * z)
