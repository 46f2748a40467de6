"""Densifies a cloud that was seen from one viewpoint."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from pc_perception.cloud import Cloud
from pc_perception.devices import moved_to
from pc_perception.model_file import for_inference, load_model
from pc_perception.mounting import Mounting
from pc_perception.ops.jit import kernel
from pc_perception.settings import UpsamplerSettings, make_settings
from pc_perception.upsampling.gaps import View, describe, look_around, wide_gaps
from pc_perception.upsampling.pugan import Generator

# New points per pass of the network: few enough for the CPU's cache, enough to fill a GPU.
CPU_CHUNK, GPU_CHUNK = 32_000, 1_200_000


class NewPoints(NamedTuple):
    xyz: np.ndarray
    source: np.ndarray
    """For each, the measured point whose surface it lies on."""

    def added_to(self, measured: Cloud) -> Cloud:
        """The measured points, then the new ones, which copy their source's other fields."""
        dense = measured[np.concatenate([np.arange(len(measured)), self.source])]
        dense.xyz[len(measured) :] = self.xyz
        generated = np.ones(len(dense), bool)
        generated[: len(measured)] = False if measured.generated is None else measured.generated
        return replace(dense, generated=generated)


class Upsampler:
    def __init__(self, model: Generator, settings: UpsamplerSettings) -> None:
        self.model, self.settings = for_inference(model, settings.device), settings

    @classmethod
    def load(cls, model: str | os.PathLike[str] = "pugan-scan", **settings: Any) -> Upsampler:
        """`model` is a shipped name or a path. The keywords are those of `UpsamplerSettings`."""
        return cls(load_model(Generator, model), make_settings(UpsamplerSettings, settings))

    def __call__(self, cloud: Cloud, mounting: Mounting | None = None) -> Cloud:
        """The cloud's returns, bit for bit and in order, followed by the generated points."""
        measured = cloud.returns()
        mounting = mounting or Mounting.estimate(measured, self.settings)
        return self.generate(measured, mounting).added_to(measured)

    def generate(self, measured: Cloud, mounting: Mounting) -> NewPoints:
        usable = np.flatnonzero(mounting.is_within(measured.xyz, self.settings.max_range))
        parts = [NewPoints(np.empty((0, 3), np.float32), np.empty(0, np.int32))]
        if len(usable) > 1 and self.settings.ratio > 1:
            view = look_around(mounting.from_sensor(measured.xyz.take(usable, axis=0)))
            lower_ends = wide_gaps(view, self.settings.min_spacing)
            chunk = (
                CPU_CHUNK if self.settings.device == "cpu" else GPU_CHUNK
            ) // self.settings.ratio
            for start in range(0, len(lower_ends), chunk):
                parts.append(self._fill(view, lower_ends[start : start + chunk]))
        xyz, source = map(np.concatenate, zip(*parts, strict=True))
        return NewPoints(mounting.to_cloud_frame(xyz), usable.take(source))

    @torch.inference_mode()
    def _fill(self, view: View, lower_ends: np.ndarray) -> NewPoints:
        gaps = moved_to(self.settings.device, describe(view, lower_ends))
        proposal = self.model(gaps, self.settings.ratio)
        likeliest = proposal.surface_logits.max(dim=0, keepdim=True).indices
        points = proposal.points(gaps, likeliest)[:, 0].cpu().numpy()
        keep = proposal.confidence_logit.sigmoid() >= self.settings.min_confidence
        return NewPoints(*_kept(points, keep.cpu().numpy(), view.xyz, lower_ends, view.above))


@kernel
def _kept(
    points: np.ndarray, keep: np.ndarray, xyz: np.ndarray, lower_ends: np.ndarray, above: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points to keep, as rows, each with the nearer end of its gap."""
    kept, source = np.empty((keep.size, 3), np.float32), np.empty(keep.size, np.int32)
    count = 0
    for gap, lower in enumerate(lower_ends):
        upper = above[lower]
        for member in range(len(keep)):
            to_lower = to_upper = 0.0
            for axis in range(3):
                kept[count, axis] = value = points[axis, member, gap]
                to_lower += (value - xyz[lower, axis]) ** 2
                to_upper += (value - xyz[upper, axis]) ** 2
            source[count] = lower if to_lower <= to_upper else upper
            count += keep[member, gap]
    return kept[:count], source[:count]
