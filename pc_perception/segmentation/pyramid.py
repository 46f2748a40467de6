"""Turns levelled clouds into what the backbone reads: voxels at several sizes, linked up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from pc_perception.cloud import Cloud
from pc_perception.ops import voxels
from pc_perception.ops.sparse_conv import LinkTensors
from pc_perception.segmentation.features import GRID_OFFSET, describe_voxels


class Level(NamedTuple):
    neighbours: LinkTensors
    down: LinkTensors
    """To the next coarser level."""
    up: LinkTensors
    """Back from it."""
    parent_of: Tensor

    def graph(self) -> csr_array:
        """Which voxels touch."""
        return voxels.as_graph(voxels.Links(*(each.numpy() for each in self.neighbours)))


class Pyramid(NamedTuple):
    """One or more scenes. The tensors here have a row for each voxel of the finest level."""

    features: Tensor
    centres: Tensor
    """The mean of each voxel's points."""
    scene_of: Tensor
    scenes: int
    levels: list[Level]

    def spread(self, middle: Tensor, coarse: Tensor) -> Tensor:
        """For each voxel, the sum of its parent's row and its grandparent's."""
        summed = coarse.index_select(0, self.levels[1].parent_of).add_(middle)
        return summed.index_select(0, self.levels[0].parent_of)


def build_pyramid(
    scenes: Sequence[Cloud], voxel_size: float, depth: int, use_colour: bool
) -> tuple[Pyramid, np.ndarray]:
    """The pyramid, and the voxel of each point, with the scenes end to end."""
    keys_per_scene = [
        voxels.voxel_keys(scene.xyz, voxel_size, GRID_OFFSET) | index << voxels.SCENE_SHIFT
        for index, scene in enumerate(scenes)
    ]
    finest = voxels.group_by_key(np.concatenate(keys_per_scene))
    groups, levels = [finest], []
    for _ in range(depth):
        keys = groups[-1].keys
        parents, down, up = voxels.coarsen(keys)
        links = (_tensors(each) for each in (voxels.neighbour_links(keys), down, up))
        levels.append(Level._make([*links, torch.from_numpy(parents.group_of)]))
        groups.append(parents)

    features, centres = map(
        torch.from_numpy, describe_voxels(scenes, groups, voxel_size, use_colour)
    )
    scene_of = torch.from_numpy(finest.keys >> voxels.SCENE_SHIFT)
    return Pyramid(features, centres, scene_of, len(scenes), levels), finest.group_of


def _tensors(links: voxels.Links) -> LinkTensors:
    return torch.from_numpy(links.starts), torch.from_numpy(links.entries)
