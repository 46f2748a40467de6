"""Trains JSNet on streets or rooms."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.classes import ROOM_CLASSES, object_labels
from pc_perception.io import s3dis
from pc_perception.segmentation.jsnet import JSNet, JSNetConfig
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.training.augment import joined
from pc_perception.training.loop import Task
from pc_perception.training.losses import class_losses, instance_losses
from pc_perception.training.rooms import Rooms
from pc_perception.training.streets import Streets

INDOOR = JSNetConfig(
    ROOM_CLASSES, voxel_size=0.06, use_colour=True, embedding_unit=0.3, bandwidth=2.5
)
LOSS_WEIGHTS = {"entropy": 1.0, "iou": 1.0, "pull": 0.2, "push": 0.1, "centre": 0.05}


class Batch(NamedTuple):
    pyramid: Pyramid
    label: Tensor
    weight: Tensor
    members: Tensor
    """The voxels that belong to a known object."""
    instance_of: Tensor
    """For each member."""
    scene_of_instance: Tensor


class SegmenterTask(Task):
    weight_decay = 0.05

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        indoors = bool(s3dis.find_rooms(folders[0]))
        self.scenes = Rooms(folders) if indoors else Streets(folders)
        self.model: JSNet = JSNet(INDOOR if indoors else JSNetConfig())

    def draw_batch(self, size: int, rng: np.random.Generator) -> Batch:
        scenes = [self.scenes.draw(rng) for _ in range(size)]
        pyramid, voxel_of = self.model.config.voxelise(scenes)
        # Any one point speaks for its voxel: over many steps that gives each class its share.
        points = np.bincount(voxel_of)
        speaker = np.empty(len(points), np.int64)
        speaker[voxel_of] = np.arange(len(voxel_of))
        truth = joined(scenes)[speaker]
        assert truth.label is not None and truth.instance is not None

        is_object = object_labels(self.model.config.classes)
        members = np.flatnonzero(is_object[truth.label] & (truth.instance > 0))
        ids = truth.instance[members].astype(np.int64) * len(is_object) + truth.label[members]
        _, first, instance_of = np.unique(ids, return_index=True, return_inverse=True)
        scene_of_instance = pyramid.scene_of.numpy()[members[first]]
        # The measures count points, but far voxels hold few and matter too.
        weight = np.sqrt(points, dtype=np.float32)
        arrays = truth.label.astype(np.int32), weight, members, instance_of, scene_of_instance
        return Batch(pyramid, *map(torch.from_numpy, arrays))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, embedding = self.model(batch.pyramid)
        position = batch.pyramid.centres[batch.members] / self.model.config.embedding_unit
        losses = class_losses(logits, batch.label, batch.weight) | instance_losses(
            embedding.index_select(0, batch.members),
            position,
            batch.instance_of,
            batch.scene_of_instance,
        )
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}
