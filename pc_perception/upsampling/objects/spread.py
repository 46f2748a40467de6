"""Spreads a given number of points evenly over the surface that a cloud samples."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree

from pc_perception.devices import moved_to
from pc_perception.ops.morton import spatial_order
from pc_perception.ops.sampling import farthest_points
from pc_perception.ops.transform import transformed
from pc_perception.upsampling.new_points import NO_POINTS, NewPoints
from pc_perception.upsampling.objects.generator import RATIO, Inputs, ObjectGenerator
from pc_perception.upsampling.objects.neighbourhoods import (
    describe_patches,
    describe_points,
    unit_ball,
)
from pc_perception.workers import share

FEWEST_POINTS = 32
# Input points that are worked on at once. This bounds the memory, whatever the cloud's size.
TILE = 32_768
# Points per pass of the network: few enough for the CPU's cache.
CPU_CHUNK = 512
# A pass may give this much more than its ratio, so that a few copies do not cost another.
STRETCH = 1.1
PATCH_OVERLAP = 3
# So many of a point's nearest others may have made points that come near its own.
BORDERING = 24


def spread_evenly(model: ObjectGenerator, xyz: np.ndarray, count: int) -> NewPoints:
    """Exactly `count` points. Beyond the model's own ratio, it runs again on its result."""
    if count == 0:
        return NO_POINTS
    points, source = np.unique(_as_rows(xyz), return_index=True)
    if len(points) < FEWEST_POINTS:
        raise ValueError(
            f"a surface takes at least {FEWEST_POINTS} distinct points; the cloud has {len(points)}"
        )
    centre, radius = unit_ball(xyz)
    points = (xyz[source] - centre) / radius
    passes = max(math.ceil(math.log(count / len(points) / STRETCH, RATIO)), 1)
    for size in np.geomspace(len(points), count, passes + 1)[1:]:
        points, parent = _one_pass(model, points, round(size))
        source = source[parent]
    return NewPoints(transformed(points, radius * np.eye(3), centre[0]), source)


def _as_rows(xyz: np.ndarray) -> np.ndarray:
    """Each point as one value, so that copies sort together. Adding 0 turns -0 into 0."""
    return (xyz + np.float32(0)).view("V12")[:, 0]


def _one_pass(model: ObjectGenerator, xyz: np.ndarray, count: int) -> NewPoints:
    """Each tile keeps its distance from the points that its neighbours chose, so no seam shows."""
    tree = KDTree(xyz)
    tiles = np.array_split(spatial_order(xyz), math.ceil(len(xyz) / TILE))
    chosen = NewPoints(np.empty((count, 3), np.float32), np.empty(count, np.int32))
    done = 0
    for tile, quota in zip(tiles, _shares(tree, tiles, count, model.config.group), strict=True):
        candidates = (_from_patches if model.config.patchwise else _from_points)(model, tree, tile)
        is_near = np.zeros(len(xyz), bool)
        if done:
            is_near[tree.query(xyz[np.unique(candidates.source)], BORDERING)[1]] = True
        bordering = chosen.xyz[:done][is_near[chosen.source[:done]]]
        picks = farthest_points(candidates.xyz, quota, avoid=bordering)
        for whole, part in zip(chosen, candidates, strict=True):
            whole[done : done + quota] = part[picks]
        done += quota
    return chosen


def _shares(tree: KDTree, tiles: list[np.ndarray], count: int, most: int) -> np.ndarray:
    """Splits `count` by area, except that a point can give only `most` new ones."""
    if len(tiles) == 1:
        return np.array([count])
    areas = [tree.query(tree.data[tile], [12])[0][:, 0] ** 2 + 1e-60 for tile in tiles]

    def shares(log_density: float) -> np.ndarray:
        return np.array([np.minimum(area * np.exp(log_density), most).sum() for area in areas])

    ends = shares(brentq(lambda guess: shares(guess).sum() - count, -10, 150)).cumsum()
    return np.diff(np.rint(ends * count / ends[-1]).astype(int), prepend=0)


def _from_points(model: ObjectGenerator, tree: KDTree, tile: np.ndarray) -> NewPoints:
    inputs = describe_points(tree, tile, model.config.neighbours)
    chunk = CPU_CHUNK if model.codes.is_cpu else TILE
    parts = zip(*(tensor.split(chunk, dim=-2) for tensor in inputs), strict=True)
    xyz = np.concatenate(share(lambda part: _generate(model, Inputs(*part))[0], parts))
    return NewPoints(xyz, tile.repeat(model.config.group))


def _from_patches(model: ObjectGenerator, tree: KDTree, tile: np.ndarray) -> NewPoints:
    """The paper's way: overlapping patches, each of which is sampled on its own first."""
    size, group = min(model.config.patch, tree.n), model.config.group
    seeds = tile[farthest_points(tree.data[tile], PATCH_OVERLAP * len(tile) // size)]

    def upsample(patch: np.ndarray) -> NewPoints:
        xyz = _generate(model, describe_patches(tree.data[patch[None]]))[0]
        picks = farthest_points(xyz, RATIO * size)
        return NewPoints(xyz[picks], patch[picks // group])

    parts = share(upsample, tree.query(tree.data[seeds], size)[1])
    return NewPoints(*map(np.concatenate, zip(*parts, strict=True)))


def _generate(model: ObjectGenerator, inputs: Inputs) -> np.ndarray:
    """Patches × new points × 3, group by group."""
    inputs = moved_to(model.codes.device, inputs)
    return inputs.in_cloud_frame(model(inputs)).permute(3, 2, 1, 0).flatten(1, 2).cpu().numpy()
