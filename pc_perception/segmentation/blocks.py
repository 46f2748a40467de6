"""The papers' way through a scene: overlapping columns, each on its own, and then BlockMerging."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from pc_perception.classes import object_labels
from pc_perception.devices import moved_to
from pc_perception.segmentation.features import ANCESTORS, FEATURES, colours
from pc_perception.segmentation.network import Labelling, Network, NetworkConfig
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.segmentation.surroundings import FEATURES_PER_LEVEL, describe_surroundings
from pc_perception.workers import share

# A cluster continues an object of earlier blocks if they share this many voxels.
LEAST_OVERLAP = 7


@dataclass
class BlockConfig(NetworkConfig):
    block_size: float = 1.0
    """In metres. Blocks overlap by half."""
    block_points: int = 4096
    """Voxels in a training block. Inference takes all that there are."""
    sampled_points: int = 4096
    """The first so many give the block's context."""
    paper: bool = True
    """The papers' nine input channels and losses, and an embedding that ignores position."""

    @property
    def channels(self) -> int:
        return 9 if self.paper else 4 + FEATURES + ANCESTORS * FEATURES_PER_LEVEL


class Block(NamedTuple):
    centre: np.ndarray
    rows: np.ndarray
    """Its voxels, in random order."""


class Scene:
    """One scene's voxels, ready to be cut into blocks."""

    def __init__(self, pyramid: Pyramid, config: BlockConfig) -> None:
        self.xyz, self.size = pyramid.centres.numpy(), config.block_size
        self.tree = KDTree(self.xyz[:, :2], balanced_tree=False)
        features, low, high = pyramid.features.numpy(), self.xyz.min(axis=0), self.xyz.max(axis=0)
        if config.paper:
            columns = [colours(features), (self.xyz - low) / (high - low + 1e-6)]
        else:
            below_top = np.tanh((high[2] - self.xyz[:, 2:]) / (10 * config.voxel_size))
            columns = [below_top, features, describe_surroundings(pyramid, config.voxel_size)]
        self.channels = np.hstack(columns)

    def block_at(self, xy: np.ndarray, rng: np.random.Generator) -> Block:
        rows = self.tree.query_ball_point(xy, self.size / 2, p=np.inf, return_sorted=True)
        return Block(np.append(xy, 0).astype(np.float32), rng.permutation(np.array(rows, int)))

    def blocks(self) -> Iterator[Block]:
        """In serpentine order, so that each block overlaps the one before."""
        cells = np.unique(np.floor(self.xyz[:, :2] / (self.size / 2)), axis=0)
        corners = np.unique(np.vstack([cells + step for step in np.ndindex(2, 2)]), axis=0)
        column, row = corners.T
        rng = np.random.default_rng(0)
        for corner in corners[np.lexsort([np.where(column % 2, -row, row), column])]:
            if len((block := self.block_at(corner * self.size / 2, rng)).rows):
                yield block

    def inputs(self, block: Block, count: int) -> Tensor:
        """`count` rows, repeating if need be. The first three channels are xyz, in block sizes."""
        rows = np.resize(block.rows, count)
        xyz = (self.xyz.take(rows, axis=0) - block.centre) / self.size
        return torch.from_numpy(np.hstack([xyz, self.channels.take(rows, axis=0)]))

    def blended(self, blocks: Sequence[Block], answers: Sequence[np.ndarray]) -> np.ndarray:
        """A block counts most at its centre, and a voxel's four shares add up to 1."""
        total = np.zeros((len(self.xyz), answers[0].shape[1]), np.float32)
        for (centre, rows), answer in zip(blocks, answers, strict=True):
            x, y, _ = (1 - 2 * np.abs(self.xyz.take(rows, axis=0) - centre) / self.size).T
            total[rows] = total.take(rows, axis=0) + (x * y)[:, None] * answer
        return total


class BlockNetwork(Network):
    """`forward` takes blocks × points × channels, and returns a row for each point."""

    config: BlockConfig
    fewest_points = 1
    """A smaller block is filled up with copies."""

    def label(self, pyramid: Pyramid, points: np.ndarray) -> Labelling:
        scene, device = Scene(moved_to("cpu", pyramid), self.config), pyramid.centres.device
        blocks = list(scene.blocks())
        answers = share(lambda block: self._predict(scene, block, device), blocks)
        probabilities, embeddings = zip(*answers, strict=True)
        probability = scene.blended(blocks, probabilities)
        label, instance = probability.argmax(axis=1) + 1, np.zeros(len(points), np.int64)
        is_object = object_labels(self.config.classes)[label]
        for (_, rows), embedding in zip(blocks, embeddings, strict=True):
            if not is_object[rows].any():
                continue
            voxels = torch.from_numpy(label[rows]), torch.from_numpy(embedding), points[rows]
            merge_block(instance, rows, self.find_objects(*voxels))
        return Labelling(probability, scene.blended(blocks, embeddings), label, instance)

    def _predict(
        self, scene: Scene, block: Block, device: torch.device
    ) -> tuple[np.ndarray, np.ndarray]:
        config, count = self.config, len(block.rows)
        inputs = scene.inputs(block, max(count, self.fewest_points))
        logits, embedding = (rows[:count].cpu() for rows in self(inputs[None].to(device)))
        if not config.paper:
            # From the block's frame to the scene's, so that blocks agree.
            embedding[:, :3] += torch.from_numpy(block.centre / config.embedding_unit)
        return logits.softmax(dim=1).numpy(), embedding.numpy()


def merge_block(instance: np.ndarray, rows: np.ndarray, cluster: np.ndarray) -> None:
    """Each cluster of a block continues the object that it overlaps most, or else starts one."""
    fresh = instance.max() + 1
    for number in np.unique(cluster[cluster > 0]):
        members = rows[cluster == number]
        stored = instance[members]
        known, overlaps = np.unique(stored[stored > 0], return_counts=True)
        continues = overlaps.max(initial=0) >= min(LEAST_OVERLAP, len(members) / 4)
        instance[members[stored == 0]] = known[overlaps.argmax()] if continues else fresh
        fresh += not continues
