"""A scan as its sensor sees it, and the gaps in it.

A point's nearest neighbours in space lie on its own ring, so filling in between them only thickens
the ring. What a scan lacks lies between a point and the next one *above it in view*: a gap.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pc_perception.ops.directions import angular_spacing, next_along
from pc_perception.ops.dispatch import formula
from pc_perception.ops.jit import inlined
from pc_perception.ops.lanes import runs
from pc_perception.ops.tables import kept, transposed
from pc_perception.workers import share

WIDEST_GAP = math.radians(7)
NEAREST_RANGE = 0.05

Vectors = tuple[Tensor, Tensor, Tensor]


class View(NamedTuple):
    """A point with no neighbour on some side names itself."""

    xyz: Tensor
    """3 × points."""
    azimuth: Tensor
    elevation: Tensor
    distance: Tensor
    above: Tensor
    below: Tensor
    left: Tensor
    right: Tensor
    spacing: float
    measured: int
    """The points from this one on are stand-ins: see `with_open_gaps`."""


def polar(xyz: Tensor) -> Vectors:
    """The azimuth, elevation and distance of 3 × points."""
    x, y, z = xyz
    flat = x * x + y * y
    return y.atan2(x), z.atan2(flat.sqrt()), flat.addcmul(z, z).sqrt()


def look_around(points: Tensor) -> View:
    """The points are relative to the sensor, with z up."""
    azimuth, elevation, distance = polar(xyz := transposed(points))
    spacing = angular_spacing(azimuth, elevation)
    upward = elevation, azimuth, 1.25 * spacing, 0.5 * spacing, WIDEST_GAP
    sideways = azimuth, elevation, 1.25 * spacing, 0.1 * spacing, 4 * spacing
    (above, below), (left, right) = share(lambda search: next_along(*search), [upward, sideways])
    distance = distance.clamp_min_(NEAREST_RANGE)
    return View(xyz, azimuth, elevation, distance, above, below, left, right, spacing, len(points))


def with_open_gaps(view: View) -> View:
    """Under each point with nothing below it, a stand-in for where its surface would go on.

    Only downward: what a sensor sees stands on something, but may have the sky above it.
    """
    own = _numbers(view)
    lowest = kept(own, (view.below == own) & (view.above != own))
    above = view.above[lowest]
    elevation = (2 * view.elevation[lowest] - view.elevation[above]).clamp(min=-math.pi / 2)
    azimuth, distance = view.azimuth[lowest], view.distance[lowest]
    # On a plane, inverse range is linear in the viewing angle.
    distance = distance / (2 - distance / view.distance[above]).clamp(0.9, 1.5)
    flat = distance * elevation.cos()
    xyz = torch.stack([flat * azimuth.cos(), flat * azimuth.sin(), distance * elevation.sin()])
    alone = own[: len(lowest)] + view.measured
    stand_ins = xyz, azimuth, elevation, distance, lowest, alone, alone, alone
    joined = (torch.cat(pair, dim=-1) for pair in zip(view[:8], stand_ins, strict=True))
    return View._make([*joined, view.spacing, view.measured])


def wide_gaps(view: View, min_spacing: float) -> Tensor:
    """The lower ends of the gaps that are worth filling."""
    is_wide = torch.empty_like(view.above, dtype=torch.bool)
    _mark_wide(is_wide, view, min_spacing)
    return kept(_numbers(view), is_wide)


@inlined
def position(view: View, point: Tensor) -> Vectors:
    return view.xyz[0][point], view.xyz[1][point], view.xyz[2][point]


@inlined
def step(start: Vectors, end: Vectors) -> Vectors:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@inlined
def dot(a: Vectors, b: Vectors) -> Tensor:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def squared_distance(start: Vectors, end: Vectors) -> Tensor:
    between = step(start, end)
    return dot(between, between)


def _numbers(view: View) -> Tensor:
    return torch.arange(len(view.above), dtype=torch.int32, device=view.above.device)


@formula
def _mark_wide(is_wide: Tensor, view: View, min_spacing: float) -> None:
    for lower in runs(len(is_wide)):
        upper = view.above[lower]
        has_rays = torch.minimum(view.distance[lower], view.distance[upper]) > NEAREST_RANGE
        length = squared_distance(position(view, lower), position(view, upper))
        is_wide[lower] = has_rays & (length > min_spacing**2)
