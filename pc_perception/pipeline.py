"""Upsampling and segmentation together."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.model_file import load_model
from pc_perception.mounting import Mounting
from pc_perception.presets import read_preset
from pc_perception.segmentation.jsnet import JSNet
from pc_perception.segmentation.segmenter import Segmenter
from pc_perception.settings import PipelineSettings, make_settings
from pc_perception.stopwatch import Stopwatch
from pc_perception.upsampling.pugan import Generator
from pc_perception.upsampling.upsampler import NewPoints, Upsampler


class Pipeline:
    """Labels the measured points on one core while the other makes new ones, which inherit."""

    def __init__(self, settings: PipelineSettings) -> None:
        self.settings = settings
        self.upsampler = Upsampler(load_model(Generator, settings.upsampler), settings)
        self.segmenter = Segmenter(load_model(JSNet, settings.model), settings)

    @classmethod
    def load(cls, preset: str | os.PathLike[str] = "lidar", **settings: Any) -> Pipeline:
        """`preset` is "lidar", "depth" or a path. `PipelineSettings` keywords override it."""
        return cls(make_settings(PipelineSettings, read_preset(preset) | settings))

    @property
    def classes(self) -> tuple[PointClass, ...]:
        return self.segmenter.classes

    def __call__(
        self, cloud: Cloud, mounting: Mounting | None = None, timed: Stopwatch | None = None
    ) -> Cloud:
        """The cloud's returns, unchanged and in order, then the generated points: all labelled."""
        timed = timed or Stopwatch()
        measured = cloud.returns()
        mounting = mounting or Mounting.estimate(measured, self.settings)

        def upsample() -> NewPoints:
            with timed("upsample"), _one_torch_thread():
                return self.upsampler.generate(measured, mounting)

        with _one_torch_thread(), ThreadPoolExecutor(1) as second_core:
            upsampling = second_core.submit(upsample)
            with timed("segment"):
                labelled = self.segmenter(measured, mounting)
            new_points = upsampling.result()
        return new_points.added_to(labelled)


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Two stages that each spread over every core would only get in each other's way."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
