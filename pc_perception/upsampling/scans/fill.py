"""Fills the gaps of a scan."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.ops.tables import transposed
from pc_perception.settings import UpsamplerSettings
from pc_perception.upsampling.new_points import NO_POINTS, NewPoints
from pc_perception.upsampling.scans.gaps import describe, plain_and_other_gaps
from pc_perception.upsampling.scans.generator import ScanGenerator
from pc_perception.upsampling.scans.placing import on_lines, placed
from pc_perception.upsampling.scans.view import View, look_around, wide_gaps, with_open_gaps
from pc_perception.workers import share

# New points per pass of the network: few enough for the CPU's cache, enough to fill a GPU.
CPU_CHUNK, GPU_CHUNK = 30_000, 1_200_000
# Of more points, those that are neighbours in view are first brought together in memory.
FITS_IN_CACHE = 400_000
# The share of the finest even spacing that a new point keeps from the measured ones.
CLEARANCE = 0.5


def fill_gaps(
    model: ScanGenerator, measured: Cloud, mounting: Mounting, settings: UpsamplerSettings
) -> NewPoints:
    """At most `ratio - 1` new points for each measured one."""
    usable = np.flatnonzero(mounting.is_within(measured.xyz, settings.max_range))
    if len(usable) < 2 or settings.ratio == 1:
        return NO_POINTS
    frame = mounting.along_rings(measured)
    xyz = measured.xyz if len(usable) == len(measured) else measured.xyz.take(usable, axis=0)
    xyz = frame.from_sensor(xyz)
    if len(xyz) > FITS_IN_CACHE:
        order = _by_bearing(xyz)
        xyz, usable = xyz.take(order, axis=0), usable.take(order)
    view = look_around(torch.from_numpy(xyz).to(settings.device))
    if model.config.open_gaps:
        view = with_open_gaps(view)
    wide = wide_gaps(view, settings.min_spacing)[: len(usable)]
    plain, others = plain_and_other_gaps(view, wide, model.config.plain_length)

    def fill(part: tuple[Tensor, bool]) -> NewPoints:
        lower_ends, by_network = part
        proposed, margin = (
            _by_network(model, view, lower_ends, settings)
            if by_network
            else on_lines(view, lower_ends, settings.ratio)
        )
        nearest = CLEARANCE * settings.min_spacing / settings.ratio
        xyz, source = (x.cpu().numpy() for x in placed(view, lower_ends, proposed, margin, nearest))
        return NewPoints(frame.to_cloud_frame(xyz), usable.take(source))

    # An odd number of cache lines, so that a table's rows do not compete for the same ones.
    chunk = ((CPU_CHUNK if wide.is_cpu else GPU_CHUNK) // settings.ratio // 16 | 1) * 16
    parts = [(each, True) for each in others.split(chunk) if len(each)]
    parts += [(each, False) for each in plain.split(4 * chunk) if len(each)]
    return NewPoints(*map(np.concatenate, zip(NO_POINTS, *share(fill, parts), strict=True)))


def _by_bearing(xyz: np.ndarray) -> np.ndarray:
    # Not `azimuth`: without AVX-512, NumPy takes its arc tangents one at a time.
    x, y, _ = transposed(torch.from_numpy(xyz))
    return np.argsort(y.atan2(x).rad2deg().short().numpy(), kind="stable")


def _by_network(
    model: ScanGenerator, view: View, lower_ends: Tensor, settings: UpsamplerSettings
) -> tuple[Tensor, Tensor]:
    """3 × group × gaps points, and how far above the least confidence each is."""
    points, logit = model.likeliest(describe(view, lower_ends), settings.ratio)
    return points, logit - special.logit(settings.min_confidence)
