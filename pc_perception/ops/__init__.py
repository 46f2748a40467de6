"""Geometry on tensors: numba kernels on the CPU, and `cuda_ext` for CUDA. See docs/ops.md."""

from pc_perception.ops.clustering import mean_shift
from pc_perception.ops.matching import earth_movers_distance
from pc_perception.ops.neighbours import knn
from pc_perception.ops.pointnet2 import (
    ball_query,
    furthest_point_sample,
    gather_operation,
    grouping_operation,
    three_interpolate,
    three_nn,
)
from pc_perception.ops.sparse_conv import depthwise_conv
from pc_perception.ops.voxels import coarsen, neighbour_links, voxelise

__all__ = [
    "ball_query",
    "coarsen",
    "depthwise_conv",
    "earth_movers_distance",
    "furthest_point_sample",
    "gather_operation",
    "grouping_operation",
    "knn",
    "mean_shift",
    "neighbour_links",
    "three_interpolate",
    "three_nn",
    "voxelise",
]
