"""Trains JSNet or MT-PNet on streets, rooms or the user's own clouds."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.classes import object_labels
from pc_perception.cloud import Cloud, concatenate
from pc_perception.io import labelled_files, s3dis
from pc_perception.segmentation.blocks import BlockConfig, Scene
from pc_perception.segmentation.mtpnet import MTPNet
from pc_perception.segmentation.network import Network
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.segmentation.segmenter import load_network
from pc_perception.training import losses
from pc_perception.training.loop import Task
from pc_perception.training.networks import adapted, new_network
from pc_perception.training.own_clouds import OwnClouds
from pc_perception.training.rooms import Rooms
from pc_perception.training.settings import SegmenterVariant
from pc_perception.training.streets import Streets

VOXEL_WEIGHTS = {"entropy": 1.0, "iou": 1.0, "pull": 0.2, "push": 0.1, "centre": 0.05}
BLOCK_WEIGHTS = {"entropy": 1.0, "iou": 1.0, "pull": 0.15, "push": 0.15, "regulariser": 0.001}
PAPER_WEIGHTS = {"entropy": 1.0, "pull": 1.0, "push": 1.0, "regulariser": 0.001}
# With fewer, a batch norm would learn to tell blocks apart by their own statistics.
BLOCKS_PER_SCENE = 8


class Batch(NamedTuple):
    inputs: Pyramid | Tensor
    label: Tensor
    weight: Tensor
    members: Tensor
    """The rows that belong to a known object."""
    objects: losses.Objects


class SegmenterTask(Task):
    weight_decay = 0.05

    def __init__(self, folders: Sequence[Path], variant: SegmenterVariant) -> None:
        super().__init__(folders)
        self.recipe |= dict(asdict(variant).items() - asdict(SegmenterVariant()).items())
        self.scenes = scenes = _scenes_in(folders)
        if isinstance(scenes, OwnClouds):
            # Resumed with another list, the network's outputs would silently change meaning.
            self.recipe["classes"] = [point_class.name for point_class in scenes.classes]
        if variant.init:
            network = load_network(variant.init)
        else:
            network = new_network(variant.method, variant.paper, scenes.indoors)
        use_colour = network.config.use_colour if scenes.use_colour is None else scenes.use_colour
        self.model: Network = adapted(network, scenes.classes, use_colour, variant.voxel_size)

    def draw_batch(self, size: int, rng: np.random.Generator) -> Batch:
        config, scenes = self.model.config, [self.scenes.draw(rng) for _ in range(size)]
        if isinstance(config, BlockConfig):
            return self._draw_blocks(scenes, config, rng)
        pyramid, voxel_of = config.voxelise(scenes)
        if len(pyramid.levels[-1].parent_of) == 1:
            # A batch norm needs two rows, and one small scene may fit in one coarse voxel.
            return self.draw_batch(2, rng)
        return self._batch(pyramid, *_truth_of_voxels(scenes, voxel_of), pyramid.scene_of.numpy())

    def _draw_blocks(
        self, scenes: list[Cloud], config: BlockConfig, rng: np.random.Generator
    ) -> Batch:
        inputs, truths, weights = [], [], []
        for cloud in scenes:
            pyramid, voxel_of = config.voxelise([cloud])
            scene, (truth, weight) = Scene(pyramid, config), _truth_of_voxels([cloud], voxel_of)
            # Objects are a small part of a street, so blocks seek them out.
            odds = weight * (1 + 4 * object_labels(config.classes)[truth.label].astype(float))
            for near in rng.choice(scene.xyz, BLOCKS_PER_SCENE, p=odds / odds.sum()):
                block = scene.block_at(near[:2] + rng.uniform(-0.4, 0.4, 2) * scene.size, rng)
                rows = np.resize(block.rows, config.block_points)
                inputs.append(scene.inputs(block, len(rows)))
                truths.append(truth[rows])
                weights.append(weight[rows])
        block_of = np.repeat(np.arange(len(inputs)), config.block_points)
        return self._batch(torch.stack(inputs), concatenate(truths), np.hstack(weights), block_of)

    def _batch(
        self, inputs: Pyramid | Tensor, truth: Cloud, weight: np.ndarray, scene_of: np.ndarray
    ) -> Batch:
        assert truth.label is not None and truth.instance is not None
        is_object = object_labels(self.model.config.classes)
        members = np.flatnonzero(is_object[truth.label] & (truth.instance > 0))
        ids = ((scene_of << 32 | truth.instance) * len(is_object) + truth.label)[members]
        _, first, instance_of = np.unique(ids, return_index=True, return_inverse=True)
        objects = losses.Objects(*map(torch.from_numpy, (instance_of, scene_of[members[first]])))
        arrays = truth.label.astype(np.int64), weight, members
        return Batch._make([inputs, *map(torch.from_numpy, arrays), objects])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, (logits, embedding) = self.model.config, self.model(batch.inputs)
        if isinstance(config, BlockConfig) and config.paper:
            found, weights = losses.plain_entropy(logits, batch.label), PAPER_WEIGHTS
        else:
            found = losses.class_losses(logits, batch.label, batch.weight)
            weights = BLOCK_WEIGHTS if isinstance(config, BlockConfig) else VOXEL_WEIGHTS

        embedding = embedding.index_select(0, batch.members)
        if isinstance(batch.inputs, Pyramid):
            position = batch.inputs.centres[batch.members] / config.embedding_unit
            found |= losses.instance_losses(embedding, position, batch.objects)
        elif isinstance(self.model, MTPNet):
            found |= losses.discriminative_losses(embedding, batch.objects, norm=2)
        else:
            found |= losses.discriminative_losses(embedding, batch.objects, norm=1)
            del found["regulariser"]
        return {name: weights[name] * loss for name, loss in found.items()}


def _scenes_in(folders: Sequence[Path]) -> OwnClouds | Rooms | Streets:
    if labelled_files.holds_labelled_files(folders[0]):
        return OwnClouds(folders)
    return Rooms(folders) if s3dis.find_rooms(folders[0]) else Streets(folders)


def _truth_of_voxels(scenes: Sequence[Cloud], voxel_of: np.ndarray) -> tuple[Cloud, np.ndarray]:
    """Any one point speaks for its voxel: over many steps that gives each class its share."""
    points = np.bincount(voxel_of)
    speaker = np.empty(len(points), np.int64)
    speaker[voxel_of] = np.arange(len(voxel_of))
    # The measures count points, but far voxels hold few and matter too.
    return concatenate(scenes)[speaker], np.sqrt(points, dtype=np.float32)
