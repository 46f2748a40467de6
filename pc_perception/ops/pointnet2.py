"""The six functions of pointnet2_ops, under its names and with its arguments and edge cases.

Indices are int32. Gradients reach `features` only.
"""

import torch
from torch import Tensor

from pc_perception.ops.hits import NO_HIT
from pc_perception.ops.neighbours import checked_points, knn, search
from pc_perception.ops.sampling import farthest_in_sets

# pointnet2_ops takes a point this near the origin for padding.
PADDING_SQUARED_NORM = 1e-3


def furthest_point_sample(xyz: Tensor, npoint: int) -> Tensor:
    """(B, N, 3) gives (B, npoint). It starts at 0, skips padding, and repeats once none is left."""
    (xyz,) = checked_points(xyz)
    if npoint > 0 and xyz.shape[1] == 0:
        raise ValueError("cannot sample from no points")
    x, y, z = xyz.unbind(2)
    norm = x * x + y * y + z * z
    return farthest_in_sets(xyz, (norm > PADDING_SQUARED_NORM) & (norm < torch.inf), npoint)


def gather_operation(features: Tensor, idx: Tensor) -> Tensor:
    """(B, C, N) and (B, M) give (B, C, M)."""
    return features.gather(2, idx.long()[:, None].expand(-1, features.shape[1], -1))


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """(B, N, 3) and (B, M, 3) give (B, M, nsample): the first indices nearer than `radius`.

    Spare slots repeat the first, and an empty ball is all zeros.
    """
    hits = search(*checked_points(xyz, new_xyz), nsample, radius, True)
    return hits.where(hits != NO_HIT, hits[..., :1]).int()


def grouping_operation(features: Tensor, idx: Tensor) -> Tensor:
    """(B, C, N) and (B, M, S) give (B, C, M, S)."""
    return gather_operation(features, idx.flatten(1)).unflatten(2, idx.shape[1:])


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """(B, n, 3) and (B, m, 3) give distances and indices, both (B, n, 3), as `knn` does."""
    return knn(3, known, unknown)


def three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    """(B, C, m) and two of (B, n, 3) give the weighted sums, (B, C, n)."""
    return (grouping_operation(features, idx.mT) * weight.detach().mT[:, None]).sum(dim=2)
