"""The shipped models on real validation data."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pc_perception import Cloud, Pipeline, Segmenter, Upsampler, read_cloud
from pc_perception.classes import ROOM_LABEL
from pc_perception.training.evaluation import score_segmenter
from pc_perception.training.upsampling.evaluation import score_scans, score_shapes

FRAMES = 0, 9, 720, 1500


@pytest.fixture(scope="module")
def streets(segmenter, data):
    return score_segmenter(segmenter, data / "semantickitti", FRAMES)


def test_streets(streets):
    assert streets.summary()["mIoU"] >= 71
    assert streets.summary()["point accuracy"] >= 89
    assert streets.per_class()["car"]["PQ"] >= 82


def test_streets_at_16_beams(segmenter, data):
    assert score_segmenter(segmenter, data / "semantickitti", FRAMES, 16).summary()["mIoU"] >= 65


def test_streets_with_jsis3d(data):
    score = score_segmenter(Segmenter.load("jsis3d-lidar"), data / "semantickitti", FRAMES)
    assert score.summary()["mIoU"] >= 49


@pytest.mark.parametrize("name", ["nuscenes", "pandaset"])
def test_other_lidars(name, segmenter, data):
    assert score_segmenter(segmenter, data / "other-lidars" / name).summary()["group mIoU"] >= 68


@pytest.mark.parametrize(
    ("angles", "rise", "gain", "up"),
    [
        ((130, 14, -14), 0, 1, None),
        ((0, 0, 0), 1.73, 255, None),
        ((0, 0, 180), 0, 1, (0, 0, -1)),
    ],
    ids=["turned and tilted", "on the ground and brighter", "upside down"],
)
def test_another_mounting_costs_little(angles, rise, gain, up, streets, data):
    class Remounted(Segmenter):
        def __call__(self, cloud):
            xyz = Rotation.from_euler("zyx", angles, degrees=True).apply(cloud.xyz)
            return super().__call__(Cloud(xyz + np.array([0, 0, rise]), cloud.intensity * gain))

    score = score_segmenter(Remounted.load(up=up), data / "semantickitti", FRAMES)
    assert score.summary()["mIoU"] >= streets.summary()["mIoU"] - 3


def test_beam_recovery(upsampler, data):
    score = score_scans(upsampler, data / "semantickitti", FRAMES)["model"]
    assert score["F"] >= 0.75
    assert score["stray (%)"] <= 0.6


@pytest.mark.parametrize(
    ("inputs", "limits"), [("uniform", [0.245, 2.2, 0.95]), ("random", [0.42, 5.5, 1.6])]
)
def test_shapes(inputs, limits, data):
    upsampler = Upsampler.load("pugan-object")
    score = score_shapes(upsampler, data / "shapes", inputs, with_baselines=False)["model"]
    for name, limit in zip(["CD", "HD", "P2F"], limits, strict=True):
        assert score[name] <= limit


@pytest.mark.parametrize(
    ("model", "limits"),
    [("jsnet-indoor", {"mIoU": 58, "mPrec": 55, "mRec": 48}), ("jsis3d-indoor", {"mIoU": 50})],
)
def test_rooms(model, limits, data):
    summary = score_segmenter(Segmenter.load(model), data / "s3dis").summary()
    for name, limit in limits.items():
        assert summary[name] >= limit


@pytest.mark.parametrize(
    ("frame", "colour", "furniture"),
    [("office", True, "chair"), ("office", False, "chair"), ("room", False, "bookcase")],
)
def test_a_kinect_frame_comes_out_denser_with_floor_walls_and_furniture(
    frame, colour, furniture, data
):
    cloud = read_cloud(data / "sensors" / f"kinect-{frame}.pcd").returns()
    result = Pipeline.load("depth")(cloud if colour else Cloud(cloud.xyz))
    assert 1.1 * len(cloud) < len(result) < 2 * len(cloud)
    shares = np.bincount(result.label, minlength=len(ROOM_LABEL)) / len(result)
    assert shares[ROOM_LABEL["wall"]] > 0.1
    assert min(shares[ROOM_LABEL["floor"]], shares[ROOM_LABEL[furniture]]) > 0.02
    # In an optical frame, y points down.
    floor = result.xyz[result.label == ROOM_LABEL["floor"], 1]
    assert np.quantile(floor, 0.05) > np.quantile(result.xyz[:, 1], 0.8)
