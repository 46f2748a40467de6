"""What tells the three nodes apart: their settings, and the callable that they load."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.ops.mean_shift import mean_shift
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

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first real frame is as fast as the rest."""
        xyz = np.random.default_rng(0).uniform((1, -1, -1), (3, 1, 1), (4000, 3))
        for cloud in Cloud(xyz), Cloud(xyz, xyz[:, 0], np.ones_like(xyz)):
            mounting = Mounting.estimate(cloud, PipelineSettings())
            self.process(cloud, mounting, Stopwatch())
        # Those clouds may have held no object.
        ones = np.ones(len(xyz))
        mean_shift(xyz, ones, bandwidth=1.0)
        find_boxes(Cloud(xyz, label=ones, instance=ones, confidence=ones), mounting)


def load_stage(node_name: str, settings: PipelineSettings) -> Stage:
    if node_name == "pipeline":
        pipeline = Pipeline(settings)
        return Stage(pipeline, settings, True, pipeline.classes)
    if node_name == "upsample":
        upsampler = Upsampler(settings.upsampler, settings)
        return Stage(_timed_as(node_name, upsampler), settings, True, ())
    segmenter = Segmenter(load_network(settings.model), settings)
    return Stage(_timed_as(node_name, segmenter), settings, False, segmenter.classes)


def _timed_as(
    name: str, work: Callable[[Cloud, Mounting], Cloud]
) -> Callable[[Cloud, Mounting, Stopwatch], Cloud]:
    def process(cloud: Cloud, mounting: Mounting, timed: Stopwatch) -> Cloud:
        with timed(name):
            return work(cloud, mounting)

    return process
