"""Measures and losses on cases small enough to work out by hand."""

import numpy as np
import pytest
import torch
import trimesh

from pc_perception import Cloud
from pc_perception.classes import STREET_CLASSES
from pc_perception.training.losses import (
    Objects,
    class_losses,
    discriminative_losses,
    instance_losses,
)
from pc_perception.training.measures import SegmentationScore
from pc_perception.training.upsampling.baselines import between_rings
from pc_perception.training.upsampling.measures import beam_recovery, shape_errors

CAR, TRUCK, PERSON, ROAD = 1, 4, 6, 9


def runs(*parts):
    """A cloud from (points, label, instance) runs."""
    counts, labels, instances = zip(*parts, strict=True)
    label, instance = np.repeat([labels, instances], counts, axis=1)
    return Cloud(np.zeros((len(label), 3)), label=label, instance=instance)


def test_iou_and_panoptic_quality():
    truth = runs((400, CAR, 1), (100, CAR, 2), (1000, ROAD, 0), (20, PERSON, 3), (70, 0, 0))
    found = runs((300, CAR, 5), (200, CAR, 6), (40, CAR, 7), (980, ROAD, 0), (70, CAR, 8))
    score = SegmentationScore(STREET_CLASSES)
    score.add(found, truth)
    car, road = 100 * 500 / 540, 100 * 960 / 1020
    assert score.per_class()["car"]["IoU"] == pytest.approx(car)
    # One match at 0.75. An IoU of exactly 0.5 is a miss and a false alarm; 40 points are too few.
    assert score.per_class()["car"]["PQ"] == pytest.approx(100 * 0.75 / 2)
    assert (score.per_class()["car"]["SQ"], score.per_class()["car"]["RQ"]) == (75, 50)
    expected = {
        "mIoU": (car + road) / 2,
        "19-class mIoU": (car + road) / 19,
        "point accuracy": 146000 / 1520,
        "group mIoU": (car + road) / 2,
        "19-class RQ": 150 / 19,
        # Here an IoU of 0.5 is a match, and a false alarm counts at any size.
        "mCov": (75 + 50) / 2,
        "mWCov": 0.8 * 75 + 0.2 * 50,
        "mPrec": 200 / 3,
        "mRec": 100,
    }
    assert {name: score.summary()[name] for name in expected} == pytest.approx(expected)


def test_points_without_an_id_are_no_object_and_groups_forgive_a_class():
    score = SegmentationScore(STREET_CLASSES)
    truth = runs((600, CAR, 1), (600, CAR, 2), (600, CAR, 3))
    score.add(runs((600, CAR, 0), (600, CAR, 4), (600, TRUCK, 5)), truth)
    summary = score.summary()
    assert (summary["mPrec"], summary["mRec"]) == pytest.approx((100, 100 / 3))
    assert (summary["mIoU"], summary["group mIoU"]) == pytest.approx((200 / 3, 100))


def test_beam_recovery():
    full = np.outer([0, 1, 2, 3], [1, 0, 0])
    generated = np.outer([1.05, 9], [1, 0, 0])
    assert beam_recovery(full[:1], generated, dropped=full[1:]) == pytest.approx(
        {
            "precision": 1 / 2,
            "recall": 1 / 3,
            "F": 0.4,
            "Chamfer (m)": (0.05 + 6) / 2 + (0.05 + 0.95 + 1.95) / 3,
            "stray (%)": 50,
        }
    )


def test_rings_are_joined_on_a_plane_but_not_across_a_jump():
    xyz = np.array([[10, 0, -2], [0, 10, -2], [8, 0, -2], [0, 4, -2]])
    (new,) = between_rings(xyz, np.array([0, 0, 2, 2]), ratio=2)
    assert new == pytest.approx([8.9, 0, -2], abs=0.02)


def test_shape_errors():
    box = trimesh.creation.box((2, 2, 2))
    truth = trimesh.sample.sample_surface(box, 4000, seed=0)[0]
    # Each cloud is put in its own unit ball for CD and HD, but not for P2F.
    larger = shape_errors(1.01 * truth, truth, box)
    assert (larger["CD"], larger["HD"]) == pytest.approx((0, 0), abs=1e-9)
    assert larger["P2F"] == pytest.approx(10, rel=0.02)

    cross = np.vstack([np.eye(3), -np.eye(3)])
    shorter = shape_errors(cross * (1, 1, 0.9), cross, box)
    assert (shorter["CD"], shorter["HD"]) == pytest.approx((1000 * 0.01 * 2 / 3, 1000 * 0.02))


def test_pull_and_push_act_only_inside_their_margins_and_scenes():
    def losses(places, scenes):
        embedding = torch.tensor(places)[:, None] * torch.eye(5)[0]
        objects = Objects(torch.tensor([0, 0, 1, 1]), torch.tensor(scenes))
        found = instance_losses(embedding, embedding[:, :3], objects)
        return found["pull"].item(), found["push"].item()

    assert losses([-0.4, 0.4, 3.0, 3.0], [0, 0]) == (0, 0)
    assert losses([-1.0, 1.0, 1.0, 1.0], [0, 0]) == pytest.approx((0.5**2 / 4, 2**2))
    assert losses([0.0, 0.0, 1.0, 1.0], [0, 1]) == (0, 0)


@pytest.mark.parametrize(("norm", "length"), [(1, 1.4), (2, 1.0)])
def test_the_papers_losses(norm, length):
    embedding = torch.tensor([-1.0, 1, 2, 2])[:, None] * torch.tensor([0.6, 0.8])
    objects = Objects(torch.tensor([0, 0, 1, 1]), torch.tensor([0, 0]))
    found = discriminative_losses(embedding, objects, norm)
    expected = (length - 0.5) ** 2 / 2, (3 - 2 * length) ** 2, length
    assert [loss.item() for loss in found.values()] == pytest.approx(expected, abs=1e-5)


def test_unlabelled_points_teach_nothing():
    logits = torch.randn(4, 3, requires_grad=True)
    sum(
        class_losses(logits, torch.tensor([0, 1, 2, 3]), torch.full((4,), 20.0)).values()
    ).backward()
    assert logits.grad.any(dim=1).tolist() == [False, True, True, True]
