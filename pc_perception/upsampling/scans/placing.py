"""Where the points that were proposed for a gap end up, and which of them stay.

Points are 3 × group × gaps.
"""

import torch
from torch import Tensor

from pc_perception.ops.dispatch import formula
from pc_perception.ops.jit import inlined
from pc_perception.ops.lanes import runs
from pc_perception.ops.tables import kept_rows
from pc_perception.upsampling.scans.view import Vectors, View, dot, position, squared_distance, step

# How far a point below the view may lie from the continued surface, as a share of its range.
OFF_LINE = 0.015
# A step along a ring that is this many times longer than it looks may cross an edge.
STEEPEST_SIDE = 3


def on_lines(view: View, lower_ends: Tensor, ratio: int) -> tuple[Tensor, Tensor]:
    """Evenly spaced from end to end, and beyond doubt."""
    points = view.xyz.new_empty(3, ratio - 1, len(lower_ends))
    _interpolate(lower_ends, view, points)
    return points, torch.ones_like(points[0])


def placed(
    view: View, lower_ends: Tensor, proposed: Tensor, margin: Tensor, nearest: float
) -> tuple[Tensor, Tensor]:
    """The points that stay, as rows, and the nearer end of each one's gap.

    A point whose `margin` of confidence is negative is dropped. So is one within `nearest` of an
    end: a gap can be wide only because it spans a step in depth, and its points then land on one
    end's surface, which may be dense enough.
    """
    points = proposed.new_empty(proposed.shape)
    source, keep = (margin.new_empty(margin.shape, dtype=t) for t in (torch.int32, torch.bool))
    _place(lower_ends, view, proposed, margin, nearest, points, source, keep)
    return kept_rows(points, keep), kept_rows(source[None], keep)[:, 0]


@formula
def _interpolate(lower_ends: Tensor, view: View, points: Tensor) -> None:
    group = points.shape[1]
    for gap in runs(len(lower_ends)):
        start = position(view, lower_ends[gap])
        across = step(start, position(view, view.above[lower_ends[gap]]))
        for axis in range(3):
            for member in range(group):
                points[axis, member][gap] = start[axis] + (member + 1) / (group + 1) * across[axis]


@formula
def _place(
    lower_ends: Tensor,
    view: View,
    proposed: Tensor,
    margin: Tensor,
    nearest: float,
    points: Tensor,
    source: Tensor,
    keep: Tensor,
) -> None:
    for gap in runs(len(lower_ends)):
        lower = lower_ends[gap]
        upper, is_closed = view.above[lower], lower < view.measured
        start, end = position(view, lower), position(view, upper)
        beside_start, start_is_smooth = _to_the_right(view, lower, start)
        beside_end, end_is_smooth = _to_the_right(view, upper, end)
        # A group is dealt into columns, to be as dense across as it is upward. There are several
        # for a camera's square pixels or a high ratio, but never at an edge.
        flatness = torch.sqrt(dot(beside_end, beside_end) / squared_distance(start, end))
        columns = torch.clamp_min(torch.floor(torch.sqrt((len(keep) + 1) * flatness) + 0.6), 1)
        columns = torch.where(start_is_smooth & end_is_smooth, columns, 1.0)
        leeway = OFF_LINE * view.distance[lower]

        for member in range(len(keep)):
            point = proposed[0, member][gap], proposed[1, member][gap], proposed[2, member][gap]
            to_start = torch.where(is_closed, squared_distance(point, start), torch.inf)
            to_end = squared_distance(point, end)
            source[member][gap] = torch.where(to_start <= to_end, lower, upper)
            aside = (member + 1) / columns - torch.floor((member + 1.5) / columns)
            for axis in range(3):
                beside = torch.where(to_start <= to_end, beside_start[axis], beside_end[axis])
                points[axis, member][gap] = point[axis] + aside * beside
            # Below the view a surface may go on, but where it bends or meets the floor is a guess.
            is_backed = is_closed | (_squared_distance_to_line(point, end, start) < leeway * leeway)
            is_clear = torch.minimum(to_start, to_end) >= nearest**2
            keep[member][gap] = (margin[member][gap] >= 0) & is_backed & is_clear


@inlined
def _to_the_right(view: View, point: Tensor, place: Vectors) -> tuple[Vectors, Tensor]:
    """The step to the next point on the ring, and whether it stays on one surface."""
    right = view.right[point]
    beside = step(place, position(view, right))
    longest = STEEPEST_SIDE * view.distance[point] * (view.azimuth[right] - view.azimuth[point])
    return beside, dot(beside, beside) <= longest * longest


@inlined
def _squared_distance_to_line(point: Vectors, start: Vectors, end: Vectors) -> Tensor:
    offset, along = step(start, point), step(start, end)
    ahead = dot(offset, along)
    return dot(offset, offset) - ahead * ahead / dot(along, along)
