"""Turns levelled clouds into what the backbone reads: voxels at several sizes, linked up."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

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
    points = [torch.tensor(scene.xyz, device=device) for scene in scenes]
    keys = [
        voxels.voxel_keys(xyz, voxel_size, GRID_OFFSET).add_(index << voxels.SCENE_SHIFT)
        for index, xyz in enumerate(points)
    ]
    finest = voxels.group_by_key(torch.cat(keys))
    (parents, families, coarse_links), own, links = at_once(
        partial(_coarser_levels, finest.keys, depth),
        partial(describe_voxels, scenes, torch.cat(points), finest, voxel_size, use_colour),
        partial(voxels.neighbour_links, finest.keys),
    )
    levels = [
        Level(each, *family) for each, family in zip([links, *coarse_links], families, strict=True)
    ]
    features, centres = with_ancestors(own, parents, voxel_size)
    scene_of = finest.keys >> voxels.SCENE_SHIFT
    return Pyramid(features, centres, scene_of, len(scenes), levels), finest.group_of


def _coarser_levels(keys: Tensor, depth: int) -> tuple[list, list, list]:
    """Each level's parents and links to them, and the neighbours of all but the finest level."""
    groups, families = [], []
    for _ in range(depth):
        parents, down, up = voxels.coarsen(keys)
        groups.append(parents)
        families.append((down, up, parents.group_of))
        keys = parents.keys
    return groups, families, [voxels.neighbour_links(each.keys) for each in groups[:-1]]
