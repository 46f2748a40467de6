"""Either stage or both, by name, behind one call: what the nodes and the commands run."""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

import numpy as np
import torch

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.ops import mean_shift
from pc_perception.pipeline import Pipeline
from pc_perception.segmentation.boxes import find_boxes
from pc_perception.segmentation.segmenter import Segmenter, load_network
from pc_perception.segmentation.tracking.tracker import Tracker
from pc_perception.settings import PipelineSettings
from pc_perception.stopwatch import Stopwatch
from pc_perception.upsampling.objects.generator import ObjectGenerator
from pc_perception.upsampling.upsampler import Upsampler

# The settings that only loading again can change.
LOADED_BY = "model", "upsampler", "device"


class Stage(NamedTuple):
    name: str
    work: Pipeline | Upsampler | Segmenter
    settings: PipelineSettings

    @property
    def upsamples(self) -> bool:
        return not isinstance(self.work, Segmenter)

    @property
    def classes(self) -> tuple[PointClass, ...]:
        """Empty if it does not segment."""
        return () if isinstance(self.work, Upsampler) else self.work.classes

    @property
    def minds_range(self) -> bool:
        """A model for objects takes a cloud of any size, anywhere."""
        return not (
            isinstance(self.work, Upsampler) and isinstance(self.work.model, ObjectGenerator)
        )

    def __call__(
        self, cloud: Cloud, timed: Stopwatch | None = None, rough_up: np.ndarray | None = None
    ) -> tuple[Cloud, Mounting]:
        """Labels that came with the cloud are dropped."""
        timed = timed or Stopwatch()
        cloud = Cloud(cloud.xyz, cloud.intensity, cloud.rgb, cloud.generated)
        with timed("mounting"):
            mounting = Mounting.estimate(cloud, self.settings, rough_up)
        return self._process(cloud, mounting, timed), mounting

    def with_settings(self, settings: PipelineSettings) -> Stage:
        """A stage that shares this one's models. A frame in progress here is not affected."""
        work = copy(self.work)
        work.settings = settings
        if isinstance(work, Pipeline):
            work.upsampler, work.segmenter = copy(work.upsampler), copy(work.segmenter)
            work.upsampler.settings = work.segmenter.settings = settings
        return Stage(self.name, work, settings)

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first real frame is as fast as the rest."""
        xyz = np.random.default_rng(0).uniform((1, -1, -1), (3, 1, 1), (4000, 3))
        coloured = Cloud(xyz, xyz[:, 0], np.ones_like(xyz), generated=xyz[:, 1] > 0.9)
        for cloud in Cloud(xyz), coloured:
            mounting = Mounting.estimate(cloud, PipelineSettings())
            self._process(cloud, mounting, Stopwatch())
        if self.classes:
            # Those clouds may have held no object.
            ones = np.ones(len(xyz))
            mean_shift(torch.from_numpy(xyz).to(self.settings.device), bandwidth=1.0)
            one_object, tracker = Cloud(xyz, label=ones, instance=ones, confidence=ones), Tracker()
            for stamp in 0.0, 0.1:
                find_boxes(tracker(one_object, stamp, np.eye(4), mounting), mounting)

    def _process(self, cloud: Cloud, mounting: Mounting, timed: Stopwatch) -> Cloud:
        if isinstance(self.work, Pipeline):
            return self.work(cloud, mounting, timed)
        with timed(self.name):
            return self.work(cloud, mounting)


def load_stage(name: str, settings: PipelineSettings) -> Stage:
    if name == "pipeline":
        return Stage(name, Pipeline(settings), settings)
    if name == "upsample":
        return Stage(name, Upsampler(settings.upsampler, settings), settings)
    return Stage(name, Segmenter(load_network(settings.model), settings), settings)
