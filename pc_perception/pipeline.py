"""Upsampling and segmentation together."""

from __future__ import annotations

import os
from typing import Any

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.presets import preset_settings
from pc_perception.segmentation.segmenter import Segmenter, load_network
from pc_perception.settings import PipelineSettings
from pc_perception.stopwatch import Stopwatch
from pc_perception.upsampling.new_points import NewPoints
from pc_perception.upsampling.upsampler import Upsampler
from pc_perception.workers import run_on_threads


class Pipeline:
    """Labels the measured points on one core while the other makes new ones, which inherit."""

    def __init__(self, settings: PipelineSettings) -> None:
        self.settings = settings
        self.upsampler = Upsampler(settings.upsampler, settings)
        self.segmenter = Segmenter(load_network(settings.model), settings)

    @classmethod
    def load(cls, preset: str | os.PathLike[str] = "lidar", **settings: Any) -> Pipeline:
        """`preset` is "lidar", "depth" or a path. `PipelineSettings` keywords override it."""
        return cls(preset_settings(preset, **settings))

    @property
    def classes(self) -> tuple[PointClass, ...]:
        return self.segmenter.classes

    def __call__(
        self, cloud: Cloud, mounting: Mounting | None = None, timed: Stopwatch | None = None
    ) -> Cloud:
        """What the upsampler would return, with every point labelled."""
        timed = timed or Stopwatch()
        measured = cloud.returns()
        mounting = mounting or Mounting.estimate(measured, self.settings)

        def segment() -> Cloud:
            with timed("segment"):
                return self.segmenter(measured, mounting)

        def upsample() -> NewPoints:
            with timed("upsample"):
                return self.upsampler.generate(measured, mounting)

        # Whichever thread is done first helps the other.
        labelled, new_points = run_on_threads(self.settings.threads, segment, upsample)
        with timed("combine"):
            return self.upsampler.combine(labelled, new_points)
