"""Gives every point of a cloud a class and an object id."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.devices import moved_to
from pc_perception.model_file import for_inference, load_model
from pc_perception.mounting import Mounting
from pc_perception.ops.neighbours import knn
from pc_perception.ops.voxels import group_by_key, voxel_keys
from pc_perception.segmentation.crf import refined
from pc_perception.segmentation.features import GRID_OFFSET
from pc_perception.segmentation.jsnet import JSNet
from pc_perception.segmentation.mtpnet import MTPNet
from pc_perception.segmentation.network import Labelling, Network
from pc_perception.segmentation.objects import joined_pieces, numbered_objects
from pc_perception.segmentation.paper_jsnet import PaperJSNet
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.settings import SegmenterSettings, make_settings
from pc_perception.workers import run_on_threads


def load_network(name: str | os.PathLike[str]) -> Network:
    kinds: tuple[type[Network], ...] = JSNet, MTPNet, PaperJSNet
    return load_model(kinds, name)


class Segmenter:
    def __init__(self, model: Network, settings: SegmenterSettings) -> None:
        self.model, self.settings = for_inference(model, settings.device), settings

    @classmethod
    def load(cls, model: str | os.PathLike[str] = "jsnet-lidar", **settings: Any) -> Segmenter:
        """`model` is a shipped name or a path. The keywords are those of `SegmenterSettings`."""
        return cls(load_network(model), make_settings(SegmenterSettings, settings))

    @property
    def classes(self) -> tuple[PointClass, ...]:
        """What `label` indexes."""
        return tuple(self.model.config.classes)

    def __call__(self, cloud: Cloud, mounting: Mounting | None = None) -> Cloud:
        """The same points, in order. No-return and out-of-range points stay unlabelled."""
        return run_on_threads(self.settings.threads, lambda: self._labelled(cloud, mounting))[0]

    def _labelled(self, cloud: Cloud, mounting: Mounting | None) -> Cloud:
        mounting = mounting or Mounting.estimate(cloud, self.settings)
        usable = cloud.has_return() & mounting.is_within(cloud.xyz, self.settings.max_range)
        label, instance = np.zeros((2, len(cloud)), np.uint32)
        confidence = np.zeros(len(cloud), np.float32)
        if usable.any():
            levelled = mounting.level(cloud if usable.all() else cloud[usable])
            rows = slice(None) if usable.all() else usable
            label[rows], instance[rows], confidence[rows] = self._segment(levelled)
        return replace(cloud, label=label, instance=instance, confidence=confidence)

    def _segment(self, levelled: Cloud) -> list[np.ndarray]:
        # Generated points are guesses, not evidence: the network sees the measured ones alone.
        generated = ~levelled.is_evidence()
        measured = levelled[~generated] if generated.any() else levelled
        pyramid, voxel_of = self.model.config.voxelise([measured], self.settings.device)
        found = self._label_voxels(pyramid, np.bincount(voxel_of))
        if generated.any():
            size = self.model.config.voxel_size
            voxel_of = _nearest_voxels(levelled.xyz, ~generated, voxel_of, pyramid.centres, size)
        fields = found.label.astype(np.uint32), found.instance.astype(np.uint32), found.confidence()
        rows = voxel_of.astype(np.intp)
        return [each.take(rows) for each in fields]

    def _label_voxels(self, pyramid: Pyramid, points: np.ndarray) -> Labelling:
        config, settings = self.model.config, self.settings
        found = self.model.label(pyramid, points)
        uses_crf = config.crf if settings.crf is None else settings.crf
        if config.joining or uses_crf:
            pyramid = moved_to("cpu", pyramid)
        if config.joining:
            found = joined_pieces(found, pyramid, config)
        if uses_crf:
            found = refined(found, pyramid, config)
        return numbered_objects(found, points, settings.min_object_points, config)


def _nearest_voxels(
    xyz: np.ndarray, is_measured: np.ndarray, voxel_of: np.ndarray, centres: Tensor, size: float
) -> np.ndarray:
    """Extend `voxel_of` from the measured points to all: their own voxel, or else the nearest."""
    cells, cell_of = group_by_key(voxel_keys(xyz, size, GRID_OFFSET))
    voxel_of_cell, a_point_in = np.full((2, len(cells)), -1)
    voxel_of_cell[cell_of[is_measured]] = voxel_of
    a_point_in[cell_of] = np.arange(len(xyz))
    unmeasured = voxel_of_cell < 0
    queries = torch.from_numpy(xyz.take(a_point_in[unmeasured], axis=0)).to(centres.device)
    voxel_of_cell[unmeasured] = knn(1, centres[None], queries[None])[1].flatten().cpu().numpy()
    return voxel_of_cell.take(cell_of)
