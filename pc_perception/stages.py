"""Either stage or both, by name, behind one call: what the nodes and the commands run."""

from collections.abc import Callable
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
from pc_perception.settings import PipelineSettings
from pc_perception.stopwatch import Stopwatch
from pc_perception.upsampling.upsampler import Upsampler


class Stage(NamedTuple):
    process: Callable[[Cloud, Mounting, Stopwatch], Cloud]
    settings: PipelineSettings
    upsamples: bool
    classes: tuple[PointClass, ...]

    def __call__(self, cloud: Cloud, timed: Stopwatch | None = None) -> tuple[Cloud, Mounting]:
        """Labels that came with the cloud are dropped."""
        timed = timed or Stopwatch()
        cloud = Cloud(cloud.xyz, cloud.intensity, cloud.rgb, cloud.generated)
        with timed("mounting"):
            mounting = Mounting.estimate(cloud, self.settings)
        return self.process(cloud, mounting, timed), mounting

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first real frame is as fast as the rest."""
        xyz = np.random.default_rng(0).uniform((1, -1, -1), (3, 1, 1), (4000, 3))
        coloured = Cloud(xyz, xyz[:, 0], np.ones_like(xyz), generated=xyz[:, 1] > 0.9)
        for cloud in Cloud(xyz), coloured:
            mounting = Mounting.estimate(cloud, PipelineSettings())
            self.process(cloud, mounting, Stopwatch())
        if self.classes:
            # Those clouds may have held no object.
            ones = np.ones(len(xyz))
            mean_shift(torch.from_numpy(xyz).to(self.settings.device), bandwidth=1.0)
            find_boxes(Cloud(xyz, label=ones, instance=ones, confidence=ones), mounting)


def load_stage(name: str, settings: PipelineSettings) -> Stage:
    if name == "pipeline":
        pipeline = Pipeline(settings)
        return Stage(pipeline, settings, True, pipeline.classes)
    if name == "upsample":
        upsampler = Upsampler(settings.upsampler, settings)
        return Stage(_timed_as(name, upsampler), settings, True, ())
    segmenter = Segmenter(load_network(settings.model), settings)
    return Stage(_timed_as(name, segmenter), settings, False, segmenter.classes)


def _timed_as(
    name: str, work: Callable[[Cloud, Mounting], Cloud]
) -> Callable[[Cloud, Mounting, Stopwatch], Cloud]:
    def process(cloud: Cloud, mounting: Mounting, timed: Stopwatch) -> Cloud:
        with timed(name):
            return work(cloud, mounting)

    return process
