"""Each operation against a brute-force oracle: on the CPU, and as its CUDA twin."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from pc_perception import ops
from pc_perception.ops import dispatch, voxels
from pc_perception.ops.directions import next_along
from pc_perception.ops.sampling import farthest_points

SEEDS = range(3)


@pytest.fixture(params=["cpu", "cuda"])
def put(request, monkeypatch):
    """Makes a tensor on the device. With no GPU, the twins run in Triton's interpreter."""
    device = request.param
    if device == "cuda" and not torch.cuda.is_available():
        pytest.importorskip("triton")
        monkeypatch.setattr(dispatch, "on_cpu", lambda tensor: False)
        device = "cpu"
    return lambda values, dtype=None: torch.as_tensor(values, dtype=dtype).to(device)


def same(ours, oracle):
    np.testing.assert_array_equal(ours.cpu(), oracle)


def on_a_grid(seed, *shape):
    """Points with many ties and copies, whose distances are exact in any precision."""
    return np.random.default_rng(seed).integers(-6, 7, (*shape, 3)).astype(np.float32) / 4


def to_grid(features, cells, size):
    grid = features.new_zeros(size, size, size, features.shape[1])
    return grid.index_put(tuple(torch.from_numpy(cells.T)), features).permute(3, 0, 1, 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_voxelise_is_unique_on_the_cells(seed, put):
    xyz = np.random.default_rng(seed).normal(0, 2, (1000 * seed, 3)).astype(np.float32)
    cells, cell_of = np.unique(np.floor(xyz / 0.5), axis=0, return_inverse=True)
    keys, voxel_of = ops.voxelise(put(xyz), 0.5)
    assert len(keys) == len(cells)
    same(voxel_of, cell_of)


@pytest.mark.parametrize("seed", SEEDS)
def test_group_moments(seed, put):
    rng = np.random.default_rng(seed)
    values, group_of = rng.normal(100, 0.1, (300, 2)).astype("f4"), np.arange(300, dtype="i4") % 7
    count, mean, deviation = voxels.group_moments(put(values), put(group_of), 7)
    same(count, np.bincount(group_of))
    groups = [values[group_of == group].astype(float) for group in range(7)]
    np.testing.assert_allclose(mean.T.cpu(), [each.mean(0) for each in groups], rtol=1e-6)
    np.testing.assert_allclose(deviation.T.cpu(), [each.std(0) for each in groups], rtol=1e-5)


@pytest.mark.parametrize("direction", ["around", "down", "up"])
@pytest.mark.parametrize("channels", [5, 24, 40, 64])
def test_depthwise_conv_and_its_gradients_match_a_dense_convolution(channels, direction, put):
    cells = np.unique(np.random.default_rng(channels).integers(0, 8, (150, 3)), axis=0)
    keys, parents = ops.voxelise(put(cells + 0.5), 1).keys, np.unique(cells // 2, axis=0)
    around, (_, down, up) = ops.neighbour_links(keys), ops.coarsen(keys)
    links, reverse, inputs, outputs, side = {
        "around": (around, around, cells, cells, 3),
        "down": (down, up, cells, parents, 2),
        "up": (up, down, parents, cells, 2),
    }[direction]
    torch.manual_seed(channels)
    features = torch.randn(len(inputs), channels, requires_grad=True)
    weights = torch.randn(side**3, channels, requires_grad=True)

    grid = to_grid(features, inputs, 4 if direction == "up" else 8)
    kernel = weights.T.reshape(channels, 1, side, side, side)
    if direction == "up":
        dense = torch.conv_transpose3d(grid, kernel.flip(2, 3, 4), stride=2, groups=channels)
    else:
        dense = torch.conv3d(grid, kernel, stride=4 - side, padding=side - 2, groups=channels)
    oracle = dense.permute(1, 2, 3, 0)[tuple(outputs.T)]
    ours = ops.depthwise_conv(put(features), put(weights), links, reverse).cpu()

    upstream = torch.randn_like(oracle)
    results = [(y, *torch.autograd.grad(y, (features, weights), upstream)) for y in (ours, oracle)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 9, 600, 2500])
def test_next_along_finds_the_cheapest_neighbour(count, put):
    along, across = np.random.default_rng(count).uniform(-1, 1, (2, count)).astype(np.float32)
    cell, least, most = 0.1, 0.03, 0.4
    aside = np.abs(across - across[:, None])
    found = next_along(put(along), put(across), cell, least, most)
    for sign, ours in zip((1, -1), found, strict=True):
        ahead = sign * (along - along[:, None])
        fits = (ahead >= least) & (ahead <= most) & (2 * aside <= np.minimum(ahead, cell))
        best = np.where(fits, ahead**2 + 9 * aside**2, np.inf).argmin(axis=1)
        same(ours, np.where(fits.any(axis=1), best, np.arange(count)))


def assert_each_is_the_farthest(xyz, picks, distance):
    for pick in picks:
        assert distance[pick] >= distance.max() - 1e-5
        distance = np.minimum(distance, np.linalg.norm(xyz - xyz[pick], axis=1))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("avoided", [0, 20])
def test_each_farthest_point_is_the_farthest(seed, avoided):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(rng.integers(1, 900), 3)).astype(np.float32)
    xyz, avoid = np.vstack([xyz, xyz[:40]]), rng.normal(size=(avoided, 3))
    picks = farthest_points(xyz, len(xyz), avoid)
    assert sorted(picks) == list(range(len(xyz)))
    assert avoided or picks[0] == 0
    assert_each_is_the_farthest(xyz, picks, cdist(xyz, avoid).min(axis=1, initial=np.inf))


@pytest.mark.parametrize("points", [1, 20, 2500])
def test_furthest_point_sample_skips_padding_and_then_repeats(points, put):
    sets = np.random.default_rng(points).normal(size=(2, points, 3)).astype(np.float32)
    sets[:, 1::3] *= 0.001
    sets[1, 0] = 0
    picks = ops.furthest_point_sample(put(sets), 30)
    assert (picks.dtype, picks.shape) == (torch.int32, (2, 30))
    is_real = np.arange(points) % 3 != 1
    for xyz, picked in zip(sets, picks.cpu().numpy(), strict=True):
        assert picked[0] == 0
        assert is_real[picked].all()
        assert len(set(picked)) == min(30, is_real.sum())
        assert_each_is_the_farthest(xyz, picked, np.where(is_real, np.inf, -1))


@pytest.mark.parametrize("count", [21, 77])
@pytest.mark.parametrize(("points", "k"), [(0, 3), (2, 3), (33, 1), (300, 3), (130, 4), (300, 20)])
def test_knn_ascends_with_the_lower_index_first(points, k, count, put):
    sets, queries = on_a_grid(k, 2, points), on_a_grid(points, 2, count)
    sets[:, 5:6], queries[:, 3], queries[:, 4] = np.nan, np.nan, np.inf
    found = ops.three_nn(put(queries), put(sets)) if k == 3 else ops.knn(k, put(sets), put(queries))
    assert found[1].dtype == torch.int32
    for xyz, asked, distance, index in zip(sets, queries, *found, strict=True):
        every = np.nan_to_num(cdist(asked, xyz), nan=np.inf, posinf=np.inf)
        every = np.pad(every, [(0, 0), (0, k)], constant_values=np.inf)
        nearest = every.argsort(axis=1, kind="stable")[:, :k]
        expected = np.take_along_axis(every, nearest, 1)
        np.testing.assert_allclose(distance.cpu(), expected, rtol=1e-6)
        same(index, np.where(expected < np.inf, nearest, 0))


@pytest.mark.parametrize(("radius", "slots"), [(0.25, 4), (0.5, 5), (1.25, 16), (100, 7)])
def test_ball_query_takes_the_first_hits_and_repeats_the_first(radius, slots, put):
    sets, queries = on_a_grid(0, 2, 400), on_a_grid(1, 2, 21)
    found = ops.ball_query(radius, slots, put(sets), put(queries))
    assert found.dtype == torch.int32
    for xyz, asked, balls in zip(sets, queries, found, strict=True):
        for inside, ball in zip(cdist(asked, xyz) < radius, balls, strict=True):
            hits = np.flatnonzero(inside).tolist() or [0]
            same(ball, (hits + hits[:1] * slots)[:slots])


@pytest.mark.parametrize("shape", [(5, 3), (1, 5, 2), (2, 5, 3)])
def test_points_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(ValueError, match=r"\(B, N, 3\)"):
        ops.knn(1, torch.zeros(shape), torch.zeros(1, 4, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.voxelise(torch.tensor([[0, 0, 40.0]]), 0.001),
        lambda: ops.voxelise(torch.tensor([[0, 0, torch.nan]]), 1),
        lambda: ops.mean_shift(torch.tensor([[0, torch.inf]]), 1),
        lambda: ops.mean_shift(torch.ones(4, 2), 0),
        lambda: ops.depthwise_conv(
            torch.ones(1, 16), torch.ones(27, 16), *[ops.neighbour_links(torch.arange(9))] * 2
        ),
    ],
)
def test_what_a_kernel_cannot_take_is_refused(call):
    with pytest.raises(ValueError, match=r"finite|shapes"):
        call()


def test_gathering_and_its_gradients(put):
    torch.manual_seed(0)
    features = put(torch.randn(2, 4, 9, dtype=torch.float64)).requires_grad_()
    idx, weight = put(torch.randint(9, (2, 6, 3), dtype=torch.int32)), put(torch.rand(2, 6, 3))
    grouped = torch.stack([features[b][:, idx[b]] for b in range(2)])
    for function, arguments, oracle in (
        (ops.gather_operation, [idx[..., 0]], grouped[..., 0]),
        (ops.grouping_operation, [idx], grouped),
        (ops.three_interpolate, [idx, weight], (grouped * weight[:, None]).sum(dim=3)),
    ):
        torch.testing.assert_close(function(features, *arguments), oracle)
        assert torch.autograd.gradcheck(function, [features, *arguments], nondet_tol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_mean_shift_recovers_blobs(seed, put):
    rng = np.random.default_rng(seed)
    centres = 3.0 * np.unique(rng.integers(-3, 3, (30, 5)), axis=0)
    blob = rng.integers(len(centres), size=3000)
    points = centres[blob] + rng.uniform(-0.5, 0.5, (3000, 5))
    cluster = ops.mean_shift(put(points), 1.0, put(rng.integers(1, 9, 3000))).tolist()
    assert len(set(zip(blob, cluster, strict=True))) == len(set(cluster)) == len(centres)


def test_the_manuals_example_runs():
    text, names = (Path(__file__).parents[1] / "docs" / "ops.md").read_text(), {}
    exec(text.split("```python")[1].split("```")[0], names)
    assert names["result"].shape == (2, 8, 512, 32)
