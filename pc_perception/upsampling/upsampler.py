"""Densifies a cloud, with a model for scans or one for objects."""

from __future__ import annotations

import os
from typing import Any

from pc_perception.cloud import Cloud
from pc_perception.model_file import for_inference, load_model
from pc_perception.mounting import Mounting
from pc_perception.settings import UpsamplerSettings, make_settings
from pc_perception.upsampling.new_points import NewPoints
from pc_perception.upsampling.objects.generator import ObjectGenerator
from pc_perception.upsampling.objects.spread import spread_evenly
from pc_perception.upsampling.scans.fill import fill_gaps
from pc_perception.upsampling.scans.generator import ScanGenerator
from pc_perception.workers import run_on_threads


class Upsampler:
    """A scan model keeps the cloud's returns, bit for bit and in order, and adds points after them.

    An object model replaces them with exactly `ratio` times as many, evenly spread.
    """

    def __init__(self, model: str | os.PathLike[str], settings: UpsamplerSettings) -> None:
        kinds: tuple[type[ScanGenerator | ObjectGenerator], ...] = ScanGenerator, ObjectGenerator
        self.model = for_inference(load_model(kinds, model), settings.device)
        self.settings = settings

    @classmethod
    def load(cls, model: str | os.PathLike[str] = "pugan-scan", **settings: Any) -> Upsampler:
        """`model` is a shipped name or a path. The keywords are those of `UpsamplerSettings`."""
        return cls(model, make_settings(UpsamplerSettings, settings))

    def __call__(self, cloud: Cloud, mounting: Mounting | None = None) -> Cloud:
        measured = cloud.returns()
        (new_points,) = run_on_threads(
            self.settings.threads, lambda: self.generate(measured, mounting)
        )
        return self.combine(measured, new_points)

    def generate(self, measured: Cloud, mounting: Mounting | None) -> NewPoints:
        if isinstance(self.model, ObjectGenerator):
            return spread_evenly(self.model, measured.xyz, self.settings.ratio * len(measured))
        mounting = mounting or Mounting.estimate(measured, self.settings)
        return fill_gaps(self.model, measured, mounting, self.settings)

    def combine(self, measured: Cloud, new_points: NewPoints) -> Cloud:
        if isinstance(self.model, ObjectGenerator):
            return new_points.in_place_of(measured)
        return new_points.added_to(measured)
