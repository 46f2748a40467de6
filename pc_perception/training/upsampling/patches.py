"""Geodesic patches of meshes, with Poisson-disk targets."""

import heapq
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree

from pc_perception.io.meshes import read_mesh
from pc_perception.ops.jit import kernel
from pc_perception.ops.morton import spatial_order
from pc_perception.ops.sampling import farthest_points
from pc_perception.ops.transform import squared_distance

SAMPLES = 65_536
LINKS = 10


class Surface(NamedTuple):
    """Random points that stand for a mesh, scaled so that each has an area of 1."""

    xyz: np.ndarray
    normal: np.ndarray
    links: np.ndarray
    """Each point's nearest others. One that faces away is across a thin wall, and is left out."""


# A surface takes 4 MB.
@lru_cache(maxsize=1024)
def surface_of(path: Path) -> Surface:
    mesh = read_mesh(path)
    if not mesh.is_winding_consistent:
        trimesh.repair.fix_winding(mesh)
    xyz, face = trimesh.sample.sample_surface(mesh, SAMPLES, seed=0)
    order = spatial_order(xyz)
    xyz, face = xyz[order], face[order]
    xyz, normal = (xyz - xyz.mean(axis=0)) * np.sqrt(SAMPLES / mesh.area), mesh.face_normals[face]
    near = KDTree(xyz, balanced_tree=False).query(xyz, LINKS + 1)[1]
    faces_away = np.einsum("pd,pkd->pk", normal, normal[near]) < -0.7
    links = np.where(faces_away, near[:, :1], near)[:, 1:]
    return Surface(xyz.astype(np.float32), normal.astype(np.float32), links.astype(np.int32))


@kernel
def geodesic_patch(surface: Surface, seed: int, size: int) -> np.ndarray:
    """The `size` points nearest to `seed` along the surface, in order; fewer on a small part."""
    xyz, patch = surface.xyz, np.empty(size, np.int64)
    shortest = np.full(len(xyz), np.inf)
    frontier, found, shortest[seed] = [(0.0, seed)], 0, 0
    while frontier and found < size:
        distance, point = heapq.heappop(frontier)
        if distance > shortest[point]:
            continue
        patch[found] = point
        found += 1
        for other in surface.links[point]:
            onward = distance + np.sqrt(squared_distance(xyz, point, other))
            if onward < shortest[other]:
                shortest[other] = onward
                heapq.heappush(frontier, (onward, np.int64(other).item()))
    return patch[:found]


@kernel
def surroundings(surface: Surface, patch: np.ndarray, margin: float) -> np.ndarray:
    """The points in the ball that holds `patch` with a margin, on whichever part of the surface."""
    xyz, seed = surface.xyz, patch[0]
    squared = np.empty(len(xyz), np.float32)
    for point in range(len(xyz)):
        squared[point] = squared_distance(xyz, point, seed)
    return np.flatnonzero(squared < (np.sqrt(squared[patch].max()) + margin) ** 2)


def poisson_disk(
    xyz: np.ndarray, count: int, rng: np.random.Generator, oversampling: float = 5
) -> np.ndarray:
    """Indices of points that keep their distance. With an `oversampling` of 1 they are random."""
    offered = rng.permutation(len(xyz))[: round(count * oversampling)]
    return offered[farthest_points(xyz[offered], count)]
