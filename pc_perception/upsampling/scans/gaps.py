"""Describes a scan's gaps to the network: what lies around each, and what might lie in it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_distance
from pc_perception.upsampling.scans.view import View

# A model reads as many of each as it was trained with, so new ones go at the end.
FEATURES = 39
SURFACES = 7
# Nearer than this, in metres, a scene is taken to be smaller, and every tolerance shrinks with it.
FULL_SCALE_RANGE = 6.0
NARROW_GAP = np.radians(1)


class Gaps(NamedTuple):
    """The last axis of every tensor runs over the gaps, which keeps small networks fast."""

    features: Tensor
    """FEATURES × gaps."""
    surfaces: Tensor
    """2 × SURFACES × gaps: each surface's inverse range at the lower and the upper end."""
    rays: Tensor
    """2 × 3 × gaps: the unit vectors toward the two ends."""


@kernel
def plain_gaps(view: View, lower_ends: np.ndarray, longest: float) -> np.ndarray:
    """Which gaps are short, and are bridged by the surface at one of their ends.

    Between close rings, one that both surfaces bridge may be three times as long.
    """
    is_plain = np.zeros(len(lower_ends), np.bool_)
    elevation, distance = view.elevation, view.distance
    for gap, lower in enumerate(lower_ends):
        upper = view.above[lower]
        length = np.sqrt(squared_distance(view.xyz, lower, upper))
        short = longest * min(distance[lower] / FULL_SCALE_RANGE, 1)
        if length < 3 * short and lower < view.measured:
            rising = _continued(elevation, distance, view.below[lower], lower, upper)[0]
            falling = _continued(elevation, distance, view.above[upper], upper, lower)[0]
            misses = abs(rising - distance[upper]), abs(falling - distance[lower])
            if length < short:
                is_plain[gap] = min(misses) < length / 2
            elif elevation[upper] - elevation[lower] < NARROW_GAP:
                is_plain[gap] = max(misses) < 0.4 * length
    return is_plain


def describe(view: View, lower_ends: np.ndarray) -> Gaps:
    return Gaps(*map(torch.from_numpy, _describe(view, lower_ends)))


@kernel
def _describe(view: View, lower_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features = np.empty((FEATURES, len(lower_ends)), np.float32)
    surfaces = np.empty((2, SURFACES, len(lower_ends)), np.float32)
    rays = np.empty((2, 3, len(lower_ends)), np.float32)
    xyz, azimuth, elevation, distance, above, below, left, right, spacing, measured = view
    for gap, lower in enumerate(lower_ends):
        upper = above[lower]
        under, over = below[lower], above[upper]
        low, high = distance[lower], distance[upper]
        angle = elevation[upper] - elevation[lower]
        # The range that each end's surface would have at the other end.
        rising, step_under, slope_under = _continued(elevation, distance, under, lower, upper)
        falling, step_over, slope_over = _continued(elevation, distance, over, upper, lower)
        long_rising = _continued(elevation, distance, below[under], lower, upper)[0]
        long_falling = _continued(elevation, distance, above[over], upper, lower)[0]
        floor, top = _level(xyz, distance, lower, upper), _level(xyz, distance, upper, lower)
        a, b = _sideways(left, distance, lower), _sideways(right, distance, lower)
        c, d = _sideways(left, distance, upper), _sideways(right, distance, upper)

        # Each is scaled so that the differences that matter are about 1.
        shape = (
            angle / 0.02,
            angle / (3 * spacing),
            low / 15.0,
            elevation[lower] * 2.0,
            (high - low) / 0.6,
            (high - low) / (3.0 * angle * low),
            (azimuth[upper] - azimuth[lower]) * 4.0 / spacing,
            (elevation[below[upper]] - elevation[lower]) * 4.0 / angle,
        )
        from_under = step_under, (rising - high) / 0.3, slope_under
        from_over = step_over, (falling - low) / 0.3, slope_over
        beside = *a[:3], *b[:3], *c[:3], *d[:3]
        is_open = 2.0 * (lower >= measured)
        level = (floor - high) / 0.3, (top - low) / 0.3, xyz[lower, 2] / 1.5, xyz[upper, 2] / 1.5
        from_afar = (long_rising - high) / 0.3, (long_falling - low) / 0.3
        along = a[3] + b[3], c[3] + d[3], a[4], b[4], c[4], d[4]
        values = *shape, *from_under, *from_over, *beside, is_open, *level, *from_afar, *along
        for channel, value in enumerate(values):
            features[channel, gap] = value

        # The plane between the ends; then each end's surface: upright, continued or level.
        low, high = 1.0 * low, 1.0 * high
        for surface, value in enumerate((low, low, high, low, falling, low, top)):
            surfaces[0, surface, gap] = value
        for surface, value in enumerate((high, low, high, rising, high, floor, high)):
            surfaces[1, surface, gap] = value
        for axis in range(3):
            rays[0, axis, gap], rays[1, axis, gap] = xyz[lower, axis] / low, xyz[upper, axis] / high
    one = np.float32(1)
    return features / (np.float32(0.4) * (one + np.abs(features))), one / surfaces, rays


@kernel
def _continued(
    elevation: np.ndarray, distance: np.ndarray, behind: int, end: int, across: int
) -> tuple[float, float, float]:
    """The range across the gap of the plane from `behind` to `end`, and features of that."""
    angle = abs(elevation[across] - elevation[end])
    step = 1.0 * abs(elevation[behind] - elevation[end]) / angle
    # On a plane, inverse range is linear in the viewing angle.
    slope = (1.0 - distance[end] / distance[behind]) / (step + 1e-6)
    return distance[end] / min(max(1 + slope, 0.4), 2.5), step, slope / (3 * angle)


@kernel
def _level(xyz: np.ndarray, distance: np.ndarray, end: int, across: int) -> float:
    """The range across the gap of the level plane through `end`."""
    steeper = xyz[across, 2] * distance[end] / (xyz[end, 2] * distance[across] + 1e-20)
    return distance[end] / min(max(steeper, 0.4), 2.5)


@kernel
def _sideways(
    along: np.ndarray, distance: np.ndarray, end: int
) -> tuple[float, float, float, float, float]:
    """On one side along the ring: whether it stops, two depths, its roughness, and a far depth."""
    first = along[end]
    second = along[first]
    third = along[second]
    sixth = along[along[along[third]]]
    one, two = distance[first] - distance[end], distance[second] - distance[end]
    three, six = distance[third] - distance[end], distance[sixth] - distance[end]
    roughness = abs(2.0 * one - two) + abs(2.0 * two - one - three)
    return 1.0 * (first == end), one / 0.1, three / 0.2, roughness / 0.4, six / 0.4
