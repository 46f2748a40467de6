"""Each kernel against a brute-force oracle."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from pc_perception.ops import voxels
from pc_perception.ops.directions import next_along
from pc_perception.ops.mean_shift import mean_shift
from pc_perception.ops.sampling import farthest_points
from pc_perception.ops.sparse_conv import depthwise_conv

SEEDS = range(3)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def occupied(seed):
    """The keys of some voxels in an 8³ grid, and their cells."""
    cells = np.unique(np.random.default_rng(seed).integers(0, 8, (150, 3)), axis=0)
    return voxels.voxel_keys(cells - 3.5, 1.0, (0.0, 0.0, 0.0)), cells


def to_grid(features, cells, size):
    grid = features.new_zeros(size, size, size, features.shape[1])
    return grid.index_put(tuple(torch.from_numpy(cells.T)), features).permute(3, 0, 1, 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_group_by_key_is_unique(seed):
    keys = np.random.default_rng(seed).integers(-50, 50, 1000 * seed) << 40
    for ours, oracle in zip(
        voxels.group_by_key(keys), np.unique(keys, return_inverse=True), strict=True
    ):
        np.testing.assert_array_equal(ours, oracle)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("direction", ["around", "down", "up"])
@pytest.mark.parametrize("seed", SEEDS)
def test_depthwise_conv_and_its_gradients_match_a_dense_convolution(seed, direction, device):
    keys, cells = occupied(seed)
    parents = np.unique(cells // 2, axis=0)
    around, (_, down, up) = voxels.neighbour_links(keys), voxels.coarsen(keys)
    links, reverse, inputs, outputs, side = {
        "around": (around, around, cells, cells, 3),
        "down": (down, up, cells, parents, 2),
        "up": (up, down, parents, cells, 2),
    }[direction]
    torch.manual_seed(seed)
    channels = 40
    features = torch.randn(len(inputs), channels, requires_grad=True)
    weights = torch.randn(side**3, channels, requires_grad=True)

    grid = to_grid(features, inputs, 4 if direction == "up" else 8)
    kernel = weights.T.reshape(channels, 1, side, side, side)
    if direction == "up":
        dense = torch.conv_transpose3d(grid, kernel.flip(2, 3, 4), stride=2, groups=channels)
    else:
        dense = torch.conv3d(grid, kernel, stride=4 - side, padding=side - 2, groups=channels)
    oracle = dense.permute(1, 2, 3, 0)[tuple(outputs.T)]
    tables = ([torch.from_numpy(array).to(device) for array in each] for each in (links, reverse))
    ours = depthwise_conv(features.to(device), weights.to(device), *tables).cpu()

    upstream = torch.randn_like(oracle)
    results = [(y, *torch.autograd.grad(y, (features, weights), upstream)) for y in (ours, oracle)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_next_along_finds_the_cheapest_neighbour(seed):
    along, across = np.random.default_rng(seed).uniform(-1, 1, (2, 600))
    cell, least, most = 0.1, 0.03, 0.4
    aside = np.abs(across - across[:, None])
    for sign, ours in zip((1, -1), next_along(along, across, cell, least, most), strict=True):
        ahead = sign * (along - along[:, None])
        fits = (ahead >= least) & (ahead <= most) & (2 * aside <= np.minimum(ahead, cell))
        best = np.where(fits, ahead**2 + 9 * aside**2, np.inf).argmin(axis=1)
        np.testing.assert_array_equal(ours, np.where(fits.any(axis=1), best, np.arange(600)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("avoided", [0, 20])
def test_each_farthest_point_is_the_farthest(seed, avoided):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(rng.integers(1, 900), 3)).astype(np.float32)
    xyz, avoid = np.vstack([xyz, xyz[:40]]), rng.normal(size=(avoided, 3))
    picks = farthest_points(xyz, len(xyz), avoid)
    assert sorted(picks) == list(range(len(xyz)))
    assert avoided or picks[0] == 0
    distance = cdist(xyz, avoid).min(axis=1, initial=np.inf)
    for pick in picks:
        assert distance[pick] >= distance.max() - 1e-5
        distance = np.minimum(distance, np.linalg.norm(xyz - xyz[pick], axis=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_mean_shift_recovers_blobs(seed):
    rng = np.random.default_rng(seed)
    centres = 3.0 * np.unique(rng.integers(-3, 3, (30, 5)), axis=0)
    blob = rng.integers(len(centres), size=3000)
    points = centres[blob] + rng.uniform(-0.5, 0.5, (3000, 5))
    cluster = mean_shift(points, rng.integers(1, 9, 3000), bandwidth=1.0)
    assert len(set(zip(blob, cluster, strict=True))) == len(set(cluster)) == len(centres)
