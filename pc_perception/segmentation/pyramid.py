"""Turns levelled clouds into what the backbone reads: voxels at several sizes, linked up."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from pc_perception.cloud import Cloud
from pc_perception.ops import voxels
from pc_perception.segmentation.features import GRID_OFFSET, describe_voxels, with_ancestors
from pc_perception.workers import at_once


class Level(NamedTuple):
    neighbours: voxels.Links
    down: voxels.Links
    """To the next coarser level."""
    up: voxels.Links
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
    scenes: Sequence[Cloud], voxel_size: float, depth: int, use_colour: bool, device: str
) -> tuple[Pyramid, Tensor]:
    """The pyramid, and the voxel of each point, with the scenes end to end."""
    xyz = torch.from_numpy(np.concatenate([scene.xyz for scene in scenes])).to(device)
    keys = voxels.voxel_keys(xyz, voxel_size, GRID_OFFSET)
    for index, of_scene in enumerate(keys.split([len(scene) for scene in scenes])[1:], start=1):
        of_scene |= index << voxels.SCENE_SHIFT
    finest = voxels.group_by_key(keys)

    own, (parents, downs, ups) = at_once(
        partial(describe_voxels, scenes, xyz, finest, voxel_size, use_colour),
        lambda: zip(*_coarsenings(finest.keys, depth), strict=True),
    )
    (features, centres), *around = at_once(
        partial(with_ancestors, own, parents, voxel_size),
        *(partial(voxels.neighbour_links, each.keys) for each in (finest, *parents[:-1])),
    )
    levels = list(map(Level, around, downs, ups, (each.group_of for each in parents)))
    scene_of = finest.keys >> voxels.SCENE_SHIFT
    return Pyramid(features, centres, scene_of, len(scenes), levels), finest.group_of


def _coarsenings(keys: Tensor, depth: int) -> Iterator[tuple]:
    for _ in range(depth):
        yield (coarser := voxels.coarsen(keys))
        keys = coarser[0].keys
