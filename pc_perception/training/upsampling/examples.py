"""Training examples for objects: a few points of a patch, and what they should become."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import transformed
from pc_perception.training.upsampling.patches import (
    SAMPLES,
    Surface,
    geodesic_patch,
    poisson_disk,
    surroundings,
)
from pc_perception.upsampling.objects.generator import RATIO, Inputs, ObjectConfig
from pc_perception.upsampling.objects.neighbourhoods import (
    describe_patches,
    describe_points,
    float_tensor,
    unit_ball,
)

CELL_SAMPLES = 32
# How many points a whole mesh would have, at the density of an example's input.
FEWEST_POINTS, MOST_POINTS = 1200, 4000
NOISY_SHARE = 0.12


class Batch(NamedTuple):
    """The last axis of every tensor runs over the patches."""

    inputs: Inputs
    target: Tensor
    """3 × points: a Poisson-disk sampling of the patch, in its unit ball."""
    cells: Tensor
    """2 × 3 × CELL_SAMPLES × points, in each input point's frame: the surface that is nearer to it
    than to any other, as positions and normals. Empty for a patchwise model."""


def patch_alone(surface: Surface, config: ObjectConfig, rng: np.random.Generator) -> Batch | None:
    """The paper's example: the input is an uneven draw from the target, jittered."""
    size = RATIO * config.patch
    patch = geodesic_patch(surface, int(rng.integers(SAMPLES)), 5 * size)
    if len(patch) < 5 * size:
        return None
    xyz = Rotation.random(random_state=rng).apply(surface.xyz[patch])
    target = xyz[np.sort(poisson_disk(xyz, size, rng))]
    centre, radius = unit_ball(target)
    target = (target - centre) / radius
    bias = np.exp(-0.5 * ((np.linspace(0, 1, size) - rng.uniform(0.1, 0.9)) / 0.3) ** 2)
    points = rng.choice(target, config.patch, replace=False, p=bias / bias.sum())
    points += np.clip(rng.normal(0, 0.01, points.shape), -0.03, 0.03)
    return Batch(describe_patches(points[None]), _as_batch(target), torch.empty(0, 1))


def patch_in_its_cloud(
    surface: Surface, config: ObjectConfig, rng: np.random.Generator
) -> Batch | None:
    """The patch's points see neighbours all round and across thin walls, as in a whole cloud."""
    area_of_point = SAMPLES / np.exp(rng.uniform(np.log(FEWEST_POINTS), np.log(MOST_POINTS)))
    spacing = np.sqrt(area_of_point)
    patch = geodesic_patch(
        surface, int(rng.integers(SAMPLES)), int(1.2 * config.patch * area_of_point)
    )
    around = rng.permutation(surroundings(surface, patch, 2.5 * spacing))
    stretch = Rotation.random(random_state=rng).as_matrix() * np.exp(rng.normal(0, 0.12, 3))
    xyz = transformed(surface.xyz.take(around, axis=0), stretch, np.zeros(3))
    oversampling = float(rng.choice([1, 1.5, 5], p=[0.5, 0.1, 0.4]))
    cloud = poisson_disk(xyz, int(len(around) / area_of_point), rng, oversampling)

    # The patch ends where it holds enough of the cloud's points.
    place_in_cloud = np.full(SAMPLES, -1)
    place_in_cloud[around[cloud]] = np.arange(len(cloud))
    places = np.flatnonzero(place_in_cloud[patch] >= 0)[: config.patch]
    if len(places) < config.patch:
        return None
    members = place_in_cloud[patch[places]]
    covered = transformed(surface.xyz.take(patch[: places[-1]], axis=0), stretch, np.zeros(3))
    target = covered[poisson_disk(covered, RATIO * config.patch, rng, oversampling=3)]

    centre, radius = unit_ball(target)
    xyz = transformed(xyz, np.eye(3) / radius, -centre[0] / radius[0])
    noise = rng.uniform(0, 0.25) * spacing / radius * (rng.random() < NOISY_SHARE)
    tree = KDTree(xyz[cloud] + rng.normal(0, noise, (len(cloud), 3)))
    inputs = describe_points(tree, members, config.neighbours)
    cells = _cells(xyz, cloud, tree.data)[members]
    normals = surface.normal[around[cells]] @ np.linalg.inv(stretch)
    local = _in_frames(inputs, xyz[cells] - tree.data[members, None], normals)
    return Batch(inputs, _as_batch((target - centre) / radius), local)


def _cells(xyz: np.ndarray, cloud: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each point, CELL_SAMPLES of the `xyz` that it is nearest to. Small cells repeat some."""
    owner = _nearest(np.ascontiguousarray(xyz.T), points.astype(np.float32))
    owner[cloud] = np.arange(len(cloud))
    by_owner, sizes = np.argsort(owner.astype(np.int16), kind="stable"), np.bincount(owner)
    starts = sizes.cumsum() - sizes
    return by_owner[starts[:, None] + np.arange(CELL_SAMPLES) % sizes[:, None]]


@kernel
def _nearest(columns: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Brute force, which beats a tree on so few `points`."""
    nearest = np.zeros(columns.shape[1], np.int32)
    least = np.full(len(nearest), np.inf, np.float32)
    for index, (x, y, z) in enumerate(points):
        for query in range(len(nearest)):
            a, b, c = columns[0, query] - x, columns[1, query] - y, columns[2, query] - z
            squared = a * a + b * b + c * c
            nearest[query] = np.int32(index) if squared < least[query] else nearest[query]
            least[query] = min(squared, least[query])
    return nearest


def _in_frames(inputs: Inputs, offsets: np.ndarray, normals: np.ndarray) -> Tensor:
    axes = inputs.axes[..., 0].permute(2, 1, 0).numpy()
    positions = offsets @ axes / np.square(axes[:, :, :1]).sum(axis=1, keepdims=True)
    normals = normals @ axes
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    return torch.stack([_as_batch(positions), _as_batch(normals)])


def _as_batch(array: np.ndarray) -> Tensor:
    """With its axes reversed, as the one patch of a batch."""
    return float_tensor(array.T)[..., None]
