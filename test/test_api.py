"""The promises of Upsampler, Segmenter and Pipeline, with the shipped models."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pc_perception import Cloud, Pipeline, Segmenter, Upsampler
from pc_perception.classes import object_labels
from pc_perception.mounting import Mounting
from pc_perception.segmentation.boxes import find_boxes
from pc_perception.settings import MountingSettings
from pc_perception.training.measures import SegmentationScore

RNG = np.random.default_rng(0)
AWKWARD = {
    "empty": np.empty((0, 3)),
    "one point": [[1, 2, 3]],
    "two points": [[5, 0, 0], [5, 0, 0.3]],
    "no returns": [[np.nan, 1, 1], [np.inf, 0, 0], [0, 0, 0]],
    "copies": np.ones((50_000, 3)),
    "line": np.outer(np.linspace(1, 9, 500), [1, 1, 0.1]),
    "vertical line": np.outer(np.linspace(-9, 9, 500), [0, 0, 1]),
    "flat": RNG.normal(0, 9, (2000, 3)) * (1, 1, 0),
    "huge": RNG.normal(0, 1e30, (500, 3)),
    "tiny": RNG.normal(0, 1e-30, (500, 3)),
}


@pytest.fixture(scope="module")
def holed(scan):
    xyz = scan.xyz.copy()
    xyz[::50], xyz[1::50], xyz[2::50, 1] = np.nan, 0, np.inf
    return Cloud(xyz, scan.intensity, rgb=RNG.integers(0, 256, xyz.shape))


def ious(predicted, truth, classes):
    score = SegmentationScore(classes)
    score.add(predicted[np.arange(len(truth))], truth)
    return [score.per_class()[name]["IoU"] for name in ("road", "car", "building")]


@pytest.mark.parametrize("stage", ["upsampler", "pipeline"])
def test_measured_points_come_first_bit_for_bit(stage, holed, request):
    dense, measured = request.getfixturevalue(stage)(holed), holed[np.arange(len(holed)) % 50 > 2]
    assert 2 * len(measured) <= len(dense) <= 4 * len(measured)
    np.testing.assert_array_equal(dense.generated, np.arange(len(dense)) >= len(measured))
    for name, values in measured.arrays().items():
        assert getattr(dense, name)[: len(measured)].tobytes() == values.tobytes()
    assert np.isfinite(dense.xyz).all()


@pytest.mark.parametrize("ratio", [1, 2, 3, 8, 16])
def test_any_ratio_bounds_the_output(scan, ratio):
    part = scan[scan.xyz[:, 0] > 12]
    dense = Upsampler.load("pugan-scan", ratio=ratio)(part)
    assert 0.6 * ratio * len(part) <= len(dense) <= ratio * len(part)


def test_the_segmenter_keeps_every_point_in_place(segmenter, holed):
    labelled = segmenter(holed)
    assert labelled.xyz.tobytes() == holed.xyz.tobytes()
    np.testing.assert_array_equal(labelled.label > 0, holed.has_return())
    assert ((labelled.confidence >= 0) & (labelled.confidence <= 1)).all()


def test_an_instance_has_one_class_and_only_objects_have_one(pipeline, scan):
    result = pipeline(scan)
    objects = result[result.instance > 0]
    pairs = np.unique([objects.instance, objects.label], axis=1)
    assert pairs.shape[1] == len(set(objects.instance)) > 5
    assert object_labels(pipeline.classes)[objects.label].all()


def test_calls_keep_no_state(pipeline, scan, holed):
    first, _, again = pipeline(scan), pipeline(holed), pipeline(scan)
    np.testing.assert_equal(first.arrays(), again.arrays())


def test_a_simulated_street_comes_out_right(pipeline, upsampler, segmenter, scan, truth):
    assert min(ious(pipeline(scan), truth, pipeline.classes)) > 85
    assert min(ious(segmenter(upsampler(scan)), truth, pipeline.classes)) > 85


def test_another_mounting_and_intensity_scale_need_no_settings(pipeline, scan, truth):
    tilted = Rotation.from_euler("zy", (70, 15), degrees=True).apply(scan.xyz)
    for xyz in tilted, scan.xyz + np.array([0, 0, 1.73]):
        result = pipeline(Cloud(xyz, 255 * scan.intensity))
        assert min(ious(result, truth, pipeline.classes)) > 85
        assert len(result) > 2 * len(scan)


def test_points_out_of_range_pass_through_unlabelled(scan):
    result = Pipeline.load("lidar", max_range=20)(scan)
    distance = np.linalg.norm(result.xyz, axis=1)
    assert not result.label[distance > 20.5].any()
    assert result.label[distance < 19.5].all()
    assert (~result.generated).sum() == len(scan)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_clouds_give_a_finite_result(pipeline, name):
    cloud = Cloud(AWKWARD[name])
    cloud = replace(cloud, intensity=RNG.choice([np.nan, np.inf, -1, 2], len(cloud)))
    result = pipeline(cloud)
    assert (~result.generated).sum() == cloud.has_return().sum()
    assert np.isfinite(result.xyz).all()
    assert np.isfinite(result.confidence).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["jsnet-indoor", "jsis3d-indoor", "jsis3d-lidar"])
def test_the_other_segmenters_keep_the_same_promises(model, scan):
    segmenter = Segmenter.load(model, max_range=8)
    for xyz in AWKWARD.values():
        assert np.isfinite(segmenter(Cloud(xyz)).confidence).all()
    result, order = segmenter(scan), RNG.permutation(len(scan))
    assert (segmenter(scan[order]).label == result.label[order]).mean() > 0.999
    objects = result[result.instance > 0]
    assert (
        np.unique([objects.instance, objects.label], axis=1).shape[1] == result.instance.max() > 0
    )
    assert object_labels(segmenter.classes)[objects.label].all()


def test_a_box_fits_the_two_visible_sides_of_a_car():
    steps = RNG.random((2, 400))
    side = np.column_stack([4 * steps[0] - 2, np.full(400, -1), 1.5 * steps[1]])
    back = np.column_stack([np.full(400, -2), 2 * steps[0] - 1, 1.5 * steps[1]])
    turn = Rotation.from_euler("z", 30, degrees=True)
    ones = np.ones(800)
    xyz = turn.apply(np.vstack([side, back])) + np.array([10, 5, -1.7])
    car = Cloud(xyz, label=ones, instance=7 * ones, confidence=ones / 2)
    (box,) = find_boxes(car, Mounting.estimate(car, MountingSettings(up=(0, 0, 1))))
    assert box[:4] == (7, 1, 0.5, 800)
    assert box.centre == pytest.approx([10, 5, -0.95], abs=0.05)
    assert box.size == pytest.approx([4, 2, 1.5], abs=0.05)
    assert (Rotation.from_quat(box.orientation) * turn.inv()).magnitude() < 0.03


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tracking.md"])
def test_the_manuals_examples_run(page, scan, tmp_path, monkeypatch):
    text = (Path(__file__).parents[1] / page).read_text()
    monkeypatch.chdir(tmp_path)
    np.column_stack([scan.xyz, scan.intensity]).tofile("000000.bin")
    names = {}
    exec(text.split("```python")[1].split("```")[0], names)
    assert names["result"].generated.sum() > len(scan)
