"""Describes a scan's gaps to the network: what lies around each, and what might lie in it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pc_perception.ops.dispatch import formula
from pc_perception.ops.jit import inlined
from pc_perception.ops.lanes import runs
from pc_perception.ops.tables import kept
from pc_perception.upsampling.scans.view import View, position, squared_distance

# A model reads as many of each as it was trained with, so new ones go at the end.
FEATURES = 39
SURFACES = 7
# Nearer than this, in metres, a scene is taken to be smaller, and every tolerance shrinks with it.
FULL_SCALE_RANGE = 6.0
NARROW_GAP = math.radians(1)


class Gaps(NamedTuple):
    """The last axis of every tensor runs over the gaps, which keeps small networks fast."""

    features: Tensor
    """FEATURES × gaps."""
    surfaces: Tensor
    """2 × SURFACES × gaps: each surface's inverse range at the lower and the upper end."""
    rays: Tensor
    """2 × 3 × gaps: the unit vectors toward the two ends."""


class Seen(NamedTuple):
    elevation: Tensor
    distance: Tensor


def plain_and_other_gaps(view: View, lower_ends: Tensor, longest: float) -> tuple[Tensor, Tensor]:
    """A plain gap is short, and is bridged by the surface at one of its ends.

    Between close rings, one that both surfaces bridge may be three times as long.
    """
    is_plain = torch.empty_like(lower_ends, dtype=torch.bool)
    _mark_plain(lower_ends, view, float(longest), is_plain)
    return kept(lower_ends, is_plain), kept(lower_ends, ~is_plain)


def describe(view: View, lower_ends: Tensor) -> Gaps:
    shapes = (FEATURES,), (2, SURFACES), (2, 3)
    gaps = Gaps(*(view.xyz.new_empty(*shape, len(lower_ends)) for shape in shapes))
    _describe(lower_ends, view, gaps)
    return gaps


@formula
def _mark_plain(lower_ends: Tensor, view: View, longest: float, is_plain: Tensor) -> None:
    for gap in runs(len(lower_ends)):
        lower = lower_ends[gap]
        upper = view.above[lower]
        bottom, top = _seen(view, lower), _seen(view, upper)
        length = torch.sqrt(squared_distance(position(view, lower), position(view, upper)))
        short = longest * torch.clamp_max(bottom.distance / FULL_SCALE_RANGE, 1)
        rising = abs(_continued(_seen(view, view.below[lower]), bottom, top)[0] - top.distance)
        falling = abs(_continued(_seen(view, view.above[upper]), top, bottom)[0] - bottom.distance)
        by_one = (length < short) & (torch.minimum(rising, falling) < length / 2)
        by_both = (length < 3 * short) & (torch.maximum(rising, falling) < 0.4 * length)
        is_narrow = top.elevation - bottom.elevation < NARROW_GAP
        is_plain[gap] = (by_one | by_both & is_narrow) & (lower < view.measured)


@formula
def _describe(lower_ends: Tensor, view: View, out: Gaps) -> None:
    azimuth, above, below, spacing = view.azimuth, view.above, view.below, view.spacing
    for gap in runs(len(lower_ends)):
        lower = lower_ends[gap]
        upper = above[lower]
        under, over = below[lower], above[upper]
        bottom, top = _seen(view, lower), _seen(view, upper)
        low, high, angle = bottom.distance, top.distance, top.elevation - bottom.elevation
        start, end = position(view, lower), position(view, upper)
        # The range that each end's surface would have at the other end.
        rising, step_under, slope_under = _continued(_seen(view, under), bottom, top)
        falling, step_over, slope_over = _continued(_seen(view, over), top, bottom)
        long_rising = _continued(_seen(view, below[under]), bottom, top)[0]
        long_falling = _continued(_seen(view, above[over]), top, bottom)[0]
        floor, roof = _level(start[2], low, end[2], high), _level(end[2], high, start[2], low)
        a, b = _sideways(view, view.left, lower, low), _sideways(view, view.right, lower, low)
        c, d = _sideways(view, view.left, upper, high), _sideways(view, view.right, upper, high)

        # Each is scaled so that the differences that matter are about 1.
        shape = (
            angle / 0.02,
            angle / (3 * spacing),
            low / 15.0,
            bottom.elevation * 2.0,
            (high - low) / 0.6,
            (high - low) / (3.0 * angle * low),
            (azimuth[upper] - azimuth[lower]) * 4.0 / spacing,
            (view.elevation[below[upper]] - bottom.elevation) * 4.0 / angle,
        )
        from_under = step_under, (rising - high) / 0.3, slope_under
        from_over = step_over, (falling - low) / 0.3, slope_over
        beside = *a[:3], *b[:3], *c[:3], *d[:3]
        is_open = 2.0 * (lower >= view.measured)
        level = (floor - high) / 0.3, (roof - low) / 0.3, start[2] / 1.5, end[2] / 1.5
        from_afar = (long_rising - high) / 0.3, (long_falling - low) / 0.3
        along = a[3] + b[3], c[3] + d[3], a[4], b[4], c[4], d[4]
        values = *shape, *from_under, *from_over, *beside, is_open, *level, *from_afar, *along
        for channel, value in enumerate(values):
            out.features[channel][gap] = value / (0.4 * (1 + abs(value)))

        # The plane between the ends; then each end's surface: upright, continued or level.
        for surface, value in enumerate((low, low, high, low, falling, low, roof)):
            out.surfaces[0, surface][gap] = 1 / value
        for surface, value in enumerate((high, low, high, rising, high, floor, high)):
            out.surfaces[1, surface][gap] = 1 / value
        for axis in range(3):
            out.rays[0, axis][gap], out.rays[1, axis][gap] = start[axis] / low, end[axis] / high


@inlined
def _seen(view: View, point: Tensor) -> Seen:
    return Seen(view.elevation[point], view.distance[point])


@inlined
def _continued(behind: Seen, end: Seen, across: Seen) -> tuple[Tensor, Tensor, Tensor]:
    """The range across the gap of the plane from `behind` to `end`, and features of that."""
    angle = abs(across.elevation - end.elevation)
    step = abs(behind.elevation - end.elevation) / angle
    # On a plane, inverse range is linear in the viewing angle.
    slope = (behind.distance - end.distance) / (behind.distance * (step + 1e-6))
    return end.distance / _plausible(1 + slope), step, slope / (3 * angle)


@inlined
def _level(height: Tensor, distance: Tensor, other_height: Tensor, other: Tensor) -> Tensor:
    """The range, toward the other end, of the level plane through one end."""
    return distance / _plausible(other_height * distance / (height * other + 1e-20))


@inlined
def _plausible(nearer: Tensor) -> Tensor:
    return torch.clamp_max(torch.clamp_min(nearer, 0.4), 2.5)


@inlined
def _sideways(view: View, along: Tensor, end: Tensor, distance: Tensor) -> tuple[Tensor, ...]:
    """On one side along the ring: whether it stops, two depths, its roughness, and a far depth."""
    first = along[end]
    second = along[first]
    third = along[second]
    sixth = along[along[along[third]]]
    one, two = view.distance[first] - distance, view.distance[second] - distance
    three, six = view.distance[third] - distance, view.distance[sixth] - distance
    roughness = abs(2.0 * one - two) + abs(2.0 * two - one - three)
    return 1.0 * (first == end), one / 0.1, three / 0.2, roughness / 0.4, six / 0.4
