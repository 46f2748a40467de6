"""PU-GAN's parts, losses and training data, against brute force and the paper's figures."""

import math

import numpy as np
import pytest
import torch
import trimesh
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pc_perception.ops import earth_movers_distance
from pc_perception.ops.sampling import farthest_subset
from pc_perception.training.upsampling import losses
from pc_perception.training.upsampling.patches import geodesic_patch, poisson_disk, surface_of
from pc_perception.upsampling.objects.generator import PAPER, ObjectGenerator
from pc_perception.upsampling.objects.neighbourhoods import describe_patches
from pc_perception.upsampling.pugan.discriminator import Discriminator
from pc_perception.upsampling.pugan.expansion import grid_codes
from pc_perception.upsampling.pugan.features import DenseEdgeBlock, feature_space_edges
from pc_perception.upsampling.pugan.layers import Attention

SEEDS = range(3)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def disc(count, seed):
    rng = np.random.default_rng(seed)
    flat = np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
    return torch.tensor(np.column_stack([flat.real, flat.imag, np.zeros(count)])).float()


def test_the_paper_configuration_has_the_papers_widths():
    model = ObjectGenerator(PAPER)
    assert [each[0].in_features for each in (*model.compress[1:], model.reduce)] == [
        120,
        240,
        360,
        480,
    ]
    assert model.expansion.first_up.attention.value.in_features == 130
    assert model.expansion.down[0].weight.shape == (256, 6 * 128)
    assert model(describe_patches(np.random.default_rng(0).random((2, 256, 3)))).shape == (
        3,
        6,
        256,
        2,
    )
    assert grid_codes(6).tolist() == [[-1, 0, 1, -1, 0, 1], [-1, -1, -1, 1, 1, 1]]


@pytest.mark.parametrize("members", [3, 12])
@pytest.mark.parametrize("slim", [True, False])
def test_attention_starts_as_the_identity_and_follows_its_formula(members, slim):
    attention, features = Attention(8, slim), torch.randn(8, members, 5)
    torch.testing.assert_close(attention(features), features)
    for weights in attention.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    query, key, value = *attention.query_and_key(features).chunk(2), attention.value(features)
    if not slim:
        query, key, value = query.relu(), key.relu(), attention.gain * value.relu()
    weights = torch.einsum("cis,cjs->ijs", query, key).softmax(dim=1)
    expected = features + torch.einsum("ijs,cjs->cis", weights, value)
    torch.testing.assert_close(attention(features), expected, atol=1e-4, rtol=1e-4)


def test_a_dense_block_is_three_layers_on_each_edge_in_feature_space():
    block, features = DenseEdgeBlock(5, 5, growth=4), torch.randn(5, 30, 2)
    ours = block(features, feature_space_edges(features, 6))
    rows = features[:, :, 1].T
    for point, x in enumerate(rows):
        own = block.of_point(x[:, None])[:, 0].chunk(3)
        edges = rows[(rows - x).norm(dim=1).argsort()[1:7]] - x
        a = (edges @ block.first.weight.T + own[0]).relu()
        b = (a @ block.second.weight.T + own[1]).relu()
        c = torch.cat([b, a], dim=1) @ block.third.weight.T + own[2]
        expected = torch.cat([torch.cat([c, b, a], dim=1).amax(dim=0), x])
        torch.testing.assert_close(ours[:, point, 1], expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_soft_matching_is_near_the_best_assignment(seed):
    first, second = disc(200, seed), disc(200, seed + 9)
    cost = cdist(first, second)
    exact = cost[linear_sum_assignment(cost)].mean()
    assert exact <= earth_movers_distance(first[None], second[None]) <= 1.5 * exact
    assert earth_movers_distance(first[None], first.flip(0)[None]) < 0.05 * exact


@pytest.mark.parametrize("seed", SEEDS)
def test_unevenness_is_imbalance_times_clutter(seed):
    points, seeds, radius, expected = disc(300, seed), disc(12, seed + 9), 0.13, 4.5
    uneven, count = losses.unevenness(points[None], seeds[None], radius, expected, slots=300)
    for ball, centre in enumerate(seeds):
        inside = points[(points - centre).norm(dim=1) < radius].numpy()
        clutter = 0
        if len(inside) > 1:
            ideal = math.sqrt(2 * math.pi * radius**2 / (math.sqrt(3) * len(inside)))
            clutter = ((KDTree(inside).query(inside, 2)[0][:, 1] - ideal) ** 2 / ideal).mean()
        assert count[0, ball] == len(inside)
        imbalance = (len(inside) - expected) ** 2 / expected
        assert uneven[0, ball].item() == pytest.approx(imbalance * clutter, rel=1e-3)


@pytest.mark.parametrize("loss", [losses.uniform_loss, losses.repulsion_loss])
def test_even_points_cost_less_than_random_ones_and_copies_have_a_gradient(loss):
    dense = disc(8000, 0)[None]
    assert loss(farthest_subset(dense, 1024)) < 0.3 * loss(dense[:, :1024])
    copies = dense[:, :128].repeat(1, 8, 1).requires_grad_()
    loss(copies).backward()
    assert copies.grad.isfinite().all()


def test_each_adversary_moves_only_itself():
    discriminator, fake = Discriminator(3, slim=False), torch.randn(3, 20, 2, requires_grad=True)
    found = losses.adversarial_losses(discriminator, fake, torch.randn(3, 20, 2))
    both = fake, discriminator.score[0].weight
    for name, moved in ("adversarial", [True, False]), ("discriminator", [False, True]):
        gradients = torch.autograd.grad(found[name].sum(), both, allow_unused=True)
        assert [each is not None for each in gradients] == moved


def test_a_geodesic_patch_stays_on_its_side_of_a_thin_plate(tmp_path):
    plate = trimesh.creation.box((1, 1, 0.002))
    plate.faces[::2] = plate.faces[::2, ::-1]
    plate.export(tmp_path / "plate.off")
    surface = surface_of(tmp_path / "plate.off")
    seed = np.linalg.norm(surface.xyz, axis=1).argmin()
    patch = surface.xyz[geodesic_patch(surface, seed, 5000)]
    assert np.ptp(patch[:, 2]) < 1e-3
    # Each point stands for an area of 1.
    assert np.median(np.linalg.norm(patch, axis=1)) == pytest.approx(np.sqrt(2500 / np.pi), 0.1)
    even = patch[poisson_disk(patch, 500, np.random.default_rng(0))]
    assert KDTree(even).query(even, 2)[0][:, 1].min() > 0.6 * np.sqrt(5000 / 500)
