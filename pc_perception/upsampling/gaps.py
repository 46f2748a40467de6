"""Finds and describes the gaps of a scan.

A point's nearest neighbours in space lie on its own ring, so filling in between them only thickens
the ring. What a scan lacks lies between a point and the next one *above it in view*: a gap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.directions import angular_spacing, next_along
from pc_perception.ops.jit import kernel

WIDEST_GAP = np.radians(7)
NEAREST_RANGE = 0.05
FEATURES = 28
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
    arrays = _describe(view, lower_ends)
    return Gaps(*(torch.from_numpy(array).movedim(0, -1).contiguous() for array in arrays))


@kernel
def _describe(view: View, lower_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features = np.empty((len(lower_ends), FEATURES), np.float32)
    surfaces = np.empty((len(lower_ends), 2, SURFACES), np.float32)
    rays = np.empty((len(lower_ends), 2, 3), np.float32)
    xyz, azimuth, elevation, distance, above, below, left, right, spacing = view
    for gap, lower in enumerate(lower_ends):
        upper = above[lower]
        angle = elevation[upper] - elevation[lower]
        row = features[gap]
        row[0] = _squashed(angle / 0.02)
        row[1] = _squashed(angle / (3 * spacing))
        row[2] = _squashed(distance[lower] / 15)
        row[3] = 4 * elevation[lower]
        row[4] = _squashed(_length(xyz, lower, upper) / 0.6)
        row[5] = _squashed((distance[upper] - distance[lower]) / (3 * angle * distance[lower]))
        row[6] = _squashed(4 * (azimuth[upper] - azimuth[lower]) / spacing)
        row[7] = _squashed(4 * (elevation[below[upper]] - elevation[lower]) / angle)
        for side in range(2):
            end, other = (upper, lower) if side else (lower, upper)
            beyond = above[end] if side else below[end]
            step = abs(elevation[beyond] - elevation[end])
            # On a plane, inverse range is linear in the viewing angle.
            here = 1 / distance[end]
            continued = here + (here - 1 / distance[beyond]) * angle / (step + 1e-9)
            continued = min(max(continued, 0.4 * here), 2.5 * here)

            # The candidates: the plane between the ends, and each end's surface flat or continued.
            surfaces[gap, side, 0] = here
            surfaces[gap, :, 1 + side] = here
            surfaces[gap, side, 3 + side], surfaces[gap, 1 - side, 3 + side] = here, continued
            for axis in range(3):
                rays[gap, side, axis] = xyz[end, axis] * here

            first = 8 + 10 * side
            row[first] = _squashed(step / angle)
            row[first + 1] = _squashed((1 / continued - distance[other]) / 0.3)
            row[first + 2] = _squashed((distance[beyond] - distance[end]) * here / (3 * angle))
            row[first + 3] = _squashed((azimuth[left[end]] - azimuth[right[end]]) / spacing)
            for hand in range(2):
                near = right[end] if hand else left[end]
                far = right[right[near]] if hand else left[left[near]]
                column = first + 4 + 3 * hand
                row[column] = _squashed((distance[near] - distance[end]) / 0.1)
                row[column + 1] = _squashed((distance[far] - distance[end]) / 0.2)
                row[column + 2] = near == end
    return features, surfaces, rays


@kernel
def _length(xyz: np.ndarray, a: int, b: int) -> float:
    x, y, z = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
    return np.sqrt(x * x + y * y + z * z)


@kernel
def _squashed(value: float) -> float:
    return 3 * value / (1 + abs(value))
