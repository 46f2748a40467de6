"""The twins of `pc_perception.ops.voxels`."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from pc_perception.ops import voxels
from pc_perception.ops.voxels import STEP_X, STEP_Y, TAP_BITS, Groups, Links


def voxel_keys(xyz: Tensor, size: float, offset: tuple[float, float, float]) -> Tensor:
    cells = xyz.double() / size + xyz.new_tensor(offset) + voxels.CENTRE
    x, y, z = cells.clamp(voxels.MARGIN, voxels.AXIS_MASK - voxels.MARGIN).long().unbind(1)
    return x * STEP_X + y * STEP_Y + z


def group_by_key(keys: Tensor) -> Groups:
    distinct, group_of = keys.unique(return_inverse=True)
    return Groups(distinct, group_of.int())


def sum_by_group(values: Tensor, group_of: Tensor, groups: int) -> Tensor:
    """In double precision, so that the order in which the GPU adds does not show."""
    sums = values.new_zeros(groups, values.shape[1], dtype=torch.float64)
    return sums.index_add_(0, group_of, values.double()).to(values.dtype)


def group_moments(values: Tensor, group_of: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    count, values = group_of.bincount(minlength=groups), values.double()
    mean, square = (sum_by_group(each, group_of, groups).T / count for each in (values, values**2))
    return count.float(), mean.float(), (square - mean**2).clamp(min=0).sqrt().float()


def neighbour_links(keys: Tensor) -> Links:
    steps = [x * STEP_X + y * STEP_Y + z for x, y, z in product((-1, 0, 1), repeat=3)]
    wanted = keys[:, None] + keys.new_tensor(steps)
    other = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)
    exists, tap = keys[other] == wanted, torch.arange(len(steps), device=keys.device)
    return Links(_starts(exists.sum(dim=1)), (other << TAP_BITS | tap)[exists].int())


def family_links(keys: Tensor, parent_of: Tensor, parents: int) -> tuple[Links, Links]:
    octant, children = voxels.octant_of(keys), parent_of.argsort(stable=True)
    down = children << TAP_BITS | octant[children]
    up = parent_of << TAP_BITS | 7 - octant
    return (
        Links(_starts(parent_of.bincount(minlength=parents)), down.int()),
        Links(_starts(torch.ones_like(keys)), up.int()),
    )


def _starts(counts: Tensor) -> Tensor:
    return functional.pad(counts.cumsum(0), (1, 0)).int()
