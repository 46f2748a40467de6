"""Fills the gaps of a scan."""

from concurrent.futures import Executor

import numpy as np
import torch

from pc_perception.cloud import Cloud
from pc_perception.devices import moved_to
from pc_perception.mounting import Mounting
from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_distance
from pc_perception.settings import UpsamplerSettings
from pc_perception.upsampling.new_points import NO_POINTS, NewPoints
from pc_perception.upsampling.scans.gaps import describe, plain_gaps
from pc_perception.upsampling.scans.generator import ScanGenerator
from pc_perception.upsampling.scans.view import View, look_around, wide_gaps, with_open_gaps

# New points per pass of the network: few enough for the CPU's cache, enough to fill a GPU.
CPU_CHUNK, GPU_CHUNK = 20_000, 1_200_000
# The share of the finest even spacing that a new point keeps from the measured ones.
CLEARANCE = 0.5
# How far a point below the view may lie from the continued surface, as a share of its range.
OFF_LINE = 0.015
# A step along a ring that is this many times longer than it looks may cross an edge.
STEEPEST_SIDE = 3


def fill_gaps(
    model: ScanGenerator,
    measured: Cloud,
    mounting: Mounting,
    settings: UpsamplerSettings,
    pool: Executor,
) -> NewPoints:
    """At most `ratio - 1` new points for each measured one."""
    usable = np.flatnonzero(mounting.is_within(measured.xyz, settings.max_range))
    if len(usable) < 2 or settings.ratio == 1:
        return NO_POINTS
    frame = mounting.along_rings(measured)
    view = look_around(frame.from_sensor(measured.xyz.take(usable, axis=0)))
    if model.config.open_gaps:
        view = with_open_gaps(view)
    wide = wide_gaps(view, settings.min_spacing)[: len(usable)]
    is_plain = plain_gaps(view, wide, model.config.plain_length)

    def fill(lower_ends: np.ndarray, by_network: bool) -> NewPoints:
        points, keep = (
            _by_network(model, view, lower_ends, settings)
            if by_network
            else _on_lines(view, lower_ends, settings.ratio)
        )
        nearest = CLEARANCE * settings.min_spacing / settings.ratio
        return NewPoints(*_kept(points, keep, view, lower_ends, nearest))

    chunk = (CPU_CHUNK if settings.device == "cpu" else GPU_CHUNK) // settings.ratio
    parts = [
        pool.submit(fill, gaps[start : start + chunk], by_network)
        for gaps, by_network in ((wide[~is_plain], True), (wide[is_plain], False))
        for start in range(0, len(gaps), chunk)
    ]
    results = (part.result() for part in parts)
    xyz, source = map(np.concatenate, zip(NO_POINTS, *results, strict=True))
    return NewPoints(frame.to_cloud_frame(xyz), usable.take(source))


def _on_lines(view: View, lower_ends: np.ndarray, ratio: int) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = (view.xyz.take(end, axis=0).T for end in (lower_ends, view.above[lower_ends]))
    fraction = np.arange(1, ratio, dtype=np.float32)[:, None] / ratio
    points = np.ascontiguousarray(lower[:, None] + fraction * (upper - lower)[:, None])
    return points, np.ones(points.shape[1:], bool)


@torch.inference_mode()
def _by_network(
    model: ScanGenerator, view: View, lower_ends: np.ndarray, settings: UpsamplerSettings
) -> tuple[np.ndarray, np.ndarray]:
    """3 × group × gaps points, and which of them to trust."""
    gaps = moved_to(settings.device, describe(view, lower_ends))
    proposal = model(gaps, settings.ratio)
    likeliest = proposal.surface_logits.max(dim=0, keepdim=True).indices
    keep = proposal.confidence_logit.sigmoid() >= settings.min_confidence
    points, trusted = proposal.points(gaps, likeliest)[:, 0].cpu().numpy(), keep.cpu().numpy()
    is_open = np.flatnonzero(lower_ends >= view.measured)
    trusted[:, is_open] &= _stays_in_line(points[..., is_open], view, lower_ends[is_open])
    return points, trusted


def _stays_in_line(points: np.ndarray, view: View, lower_ends: np.ndarray) -> np.ndarray:
    """Below the view a surface may go on, but where it bends or meets the floor is a guess."""
    start = view.xyz[view.above[lower_ends]].T[:, None]
    along = view.xyz[lower_ends].T[:, None] - start
    aside = np.linalg.norm(np.cross(points - start, along, axis=0), axis=0)
    return aside < OFF_LINE * view.distance[lower_ends] * np.linalg.norm(along, axis=0)


@kernel
def _kept(
    points: np.ndarray, keep: np.ndarray, view: View, lower_ends: np.ndarray, nearest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The points to keep, as rows, each with the nearer end of its gap.

    A gap can be wide only because it spans a step in depth. Its points then land on one end's
    surface, which may be dense enough: those within `nearest` of an end are dropped.
    """
    kept, source = np.empty((keep.size, 3), np.float32), np.empty(keep.size, np.int32)
    xyz, above, right, count = view.xyz, view.above, view.right, 0
    columns = _columns(view, lower_ends, len(keep) + 1)
    for gap, lower in enumerate(lower_ends):
        upper = above[lower]
        for member in range(len(keep)):
            to_lower, to_upper = 0.0 if lower < view.measured else np.inf, 0.0
            for axis in range(3):
                kept[count, axis] = value = points[axis, member, gap]
                to_lower += (value - xyz[lower, axis]) ** 2
                to_upper += (value - xyz[upper, axis]) ** 2
            source[count] = end = lower if to_lower <= to_upper else upper
            if columns[gap] > 1:
                aside = (member + 1) % columns[gap] / columns[gap]
                for axis in range(3):
                    kept[count, axis] += aside * (xyz[right[end], axis] - xyz[end, axis])
            count += keep[member, gap] & (min(to_lower, to_upper) >= nearest**2)
    return kept[:count], source[:count]


@kernel
def _columns(view: View, lower_ends: np.ndarray, ratio: int) -> np.ndarray:
    """How many columns each group is dealt into, to be as dense across as it is upward.

    It is more than one for a camera's square pixels or a high ratio, but never at an edge.
    """
    columns = np.empty(len(lower_ends), np.int32)
    xyz, azimuth, right = view.xyz, view.azimuth, view.right
    for gap, lower in enumerate(lower_ends):
        upper = view.above[lower]
        across = squared_distance(xyz, upper, right[upper])
        columns[gap] = np.sqrt(ratio * np.sqrt(across / squared_distance(xyz, lower, upper))) + 0.6
        for side in range(2):
            end = upper if side else lower
            facing = view.distance[end] * (azimuth[right[end]] - azimuth[end])
            if squared_distance(xyz, end, right[end]) > (STEEPEST_SIDE * facing) ** 2:
                columns[gap] = 1
    return columns
