"""Blocks, merging, joining and MV-CRF, on scenes small enough to reason about."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pc_perception import Cloud
from pc_perception.classes import UNLABELLED, PointClass
from pc_perception.model_file import for_inference
from pc_perception.segmentation import crf
from pc_perception.segmentation.blocks import BlockConfig, Scene, merge_block
from pc_perception.segmentation.features import GRID_OFFSET, colours
from pc_perception.segmentation.network import Labelling, NetworkConfig
from pc_perception.segmentation.objects import joined_pieces, numbered_objects
from pc_perception.segmentation.surroundings import local_shapes
from pc_perception.training.networks import new_network

GROUND, BOX, BAG = 1, 2, 3
CONFIG = NetworkConfig(
    [
        UNLABELLED,
        *(PointClass(name, (0, 0, 0), name != "ground") for name in ("ground", "box", "bag")),
    ],
    voxel_size=1,
    embedding_unit=1,
)


@pytest.fixture(scope="module")
def sheet():
    """20 × 10 voxels in one plane, and the column and row of each."""
    xyz = np.array([(x + 0.5, y + 0.5, 0) for x, y in np.ndindex(20, 10)])
    pyramid, _ = CONFIG.voxelise([Cloud(xyz)])
    return pyramid, *pyramid.centres.numpy().astype(int).T[:2]


def labelling(label, sureness, instance, embedding):
    sureness = np.broadcast_to(sureness, label.shape)[:, None]
    probability = np.where(label[:, None] == [GROUND, BOX, BAG], sureness, (1 - sureness) / 2)
    embedding = np.outer(embedding, [1, 0, 0])
    return Labelling(probability.astype("f4"), embedding.astype("f4"), label, instance)


def test_an_object_corrects_its_doubtful_classes_only_through_the_coupling(sheet, monkeypatch):
    pyramid, x, _ = sheet
    found = labelling(np.where(x < 4, BAG, BOX), np.where(x < 4, 0.4, 0.99), x * 0 + 1, x * 0)
    monkeypatch.setattr(crf, "NEIGHBOURS", 0)
    assert (crf.refined(found, pyramid, CONFIG).label == BOX).all()
    monkeypatch.setattr(crf, "COUPLING", 0)
    np.testing.assert_array_equal(crf.refined(found, pyramid, CONFIG).label, found.label)


def test_classes_move_the_border_between_objects_only_through_the_coupling(sheet, monkeypatch):
    pyramid, x, _ = sheet
    found = labelling(np.where(x < 11, BAG, BOX), 0.99, 1 + (x >= 10), x * 0)
    np.testing.assert_array_equal(crf.refined(found, pyramid, CONFIG).instance, 1 + (x >= 11))
    monkeypatch.setattr(crf, "COUPLING", 0)
    assert (crf.refined(found, pyramid, CONFIG).instance[x == 10] != 1).all()


def test_embeddings_move_the_border_between_objects(sheet):
    pyramid, x, _ = sheet
    found = labelling(x * 0 + BOX, 0.99, 1 + (x >= 10), 9 * (x >= 11))
    np.testing.assert_array_equal(crf.refined(found, pyramid, CONFIG).instance, 1 + (x >= 11))


def test_a_doubtful_speck_is_smoothed_away_but_a_sure_small_thing_stays(sheet):
    pyramid, x, y = sheet
    speck, thing = (x == 3) & (y == 5), (x // 2 == 7) & (y // 2 == 2)
    label = np.where(speck | thing, BOX, GROUND)
    found = labelling(label, np.where(speck, 0.5, 0.95), speck + 2 * thing, x)
    np.testing.assert_array_equal(crf.refined(found, pyramid, CONFIG).label == BOX, thing)


@pytest.mark.parametrize(
    ("step", "ramp", "other", "objects"),
    [(3, 0, BOX, 1), (10, 0, BOX, 2), (3, 0, BAG, 2), (0, 0.5, BOX, 1)],
    ids=["alike", "distinct", "two classes", "seamless"],
)
def test_pieces_of_one_object_are_joined(sheet, step, ramp, other, objects):
    pyramid, x, _ = sheet
    right = x >= 10
    found = labelling(np.where(right, other, BOX), 0.9, 1 + right, step * right + ramp * x)
    joined = joined_pieces(found, pyramid, replace(CONFIG, joining=0.6))
    assert len(set(joined.instance)) == objects


def test_small_and_doubtful_clusters_get_no_id():
    instance = np.array([0, 0, 1, 2, 2, 3, 3, 5, 5])
    found = labelling(instance * 0 + BOX, np.where(instance == 2, 0.5, 0.9), instance, instance)
    config = replace(CONFIG, least_voxels=2, least_confidence=0.7)
    numbered = numbered_objects(found, np.where(instance == 3, 1, 9), 5, config)
    assert numbered.instance.tolist() == [0] * 7 + [1, 1]


def test_a_block_continues_the_object_that_it_overlaps():
    instance = np.zeros(100, int)
    merge_block(instance, np.arange(50), np.repeat([1, 0, 2], [20, 10, 20]))
    merge_block(instance, np.arange(40, 100), np.repeat([5, 6], [30, 30]))
    np.testing.assert_array_equal(instance, np.repeat([1, 0, 2, 3], [20, 10, 40, 30]))


def test_four_blocks_share_each_voxel():
    config = BlockConfig(voxel_size=0.1)
    cloud = Cloud(np.random.default_rng(0).normal(0, 2, (3000, 3)))
    scene = Scene(config.voxelise([cloud])[0], config)
    blocks = list(scene.blocks())
    assert (np.bincount(np.concatenate([block.rows for block in blocks])) == 4).all()
    answers = [scene.xyz[block.rows] for block in blocks]
    np.testing.assert_allclose(scene.blended(blocks, answers), scene.xyz, atol=1e-4)


def test_local_shapes_match_brute_force():
    rng = np.random.default_rng(0)
    pyramid, _ = CONFIG.voxelise([Cloud(rng.normal(0, 2, (500, 3)))])
    centres = pyramid.centres.numpy()
    cells = np.floor(centres + GRID_OFFSET)
    for cell, shape, mean in zip(cells, *local_shapes(centres, pyramid.levels[0]), strict=True):
        around = centres[np.abs(cells - cell).max(axis=1) <= 1]
        spread = np.cov(around.T, ddof=0)
        entries = 3 * spread[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]] / (spread.trace() + 1e-9)
        np.testing.assert_allclose([*shape[:6], *mean], [*entries, *around.mean(0)], atol=1e-4)


def test_colours_come_back_out_of_the_features():
    cloud = Cloud([[1, 1, 1]], rgb=[[200, 30, 90]])
    pyramid, _ = replace(CONFIG, use_colour=True).voxelise([cloud])
    np.testing.assert_allclose(255 * colours(pyramid.features.numpy()), cloud.rgb, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "paper"), [("jsis3d", False), ("jsis3d", True), ("jsnet", True)]
)
@torch.no_grad()
def test_a_block_gives_the_same_alone_and_prepared_for_inference(method, paper):
    torch.manual_seed(0)
    network = new_network(method, paper, indoors=True)
    blocks = torch.rand(2, 1024, network.config.channels)
    network(blocks)
    together = [each[1024:] for each in network.eval()(blocks)]
    alone = list(for_inference(network, "cpu")(blocks[1:]))
    torch.testing.assert_close(alone, together, atol=1e-3, rtol=1e-3)
