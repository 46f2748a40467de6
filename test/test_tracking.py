from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pc_perception import Cloud, Tracker
from pc_perception.classes import ROOM_CLASSES, ROOM_LABEL
from pc_perception.io.drives import find_drive, read_poses
from pc_perception.segmentation.obstacles import find_obstacles
from pc_perception.settings import ObstacleSettings
from pc_perception.training.tracking_evaluation import score_tracker

RNG = np.random.default_rng(0)
GROUND = np.column_stack([RNG.uniform(-30, 30, (3000, 2)), np.zeros(3000)])
# Parked cars in a row, one that drives, and two people who pass each other.
PLACES = np.array([*((6 * n, 5, 0) for n in range(6)), (30, -3, 0), (12, -8, 0), (14, -8.7, 0)])
VELOCITIES = np.array([*[(0, 0, 0)] * 6, (-10, 0, 0), (1.3, 0, 0), (-1.3, 0, 0)])
SIZES = [(4.2, 1.8, 1.5)] * 7 + [(0.4, 0.5, 1.7)] * 2
POINTS = 150
SHAPES = [(RNG.random((POINTS, 3)) - (0.5, 0.5, 0)) * size for size in SIZES]


def scene(seconds, hidden=(), tilt=0):
    """From a sensor that drives a bend at 12 m/s. Objects are numbered anew each time."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZY", [0.3 * seconds, tilt]).as_matrix()
    pose[:3, 3] = 12 * seconds, 0, 1.7
    world = np.vstack([*(SHAPES + (PLACES + seconds * VELOCITIES)[:, None]), GROUND])
    numbers = 1 + np.random.default_rng(round(10 * seconds)).permutation(len(SHAPES))
    numbers[list(hidden)] = 0
    counts = [POINTS] * len(SHAPES) + [len(GROUND)]
    label, instance = np.repeat([[1] * 7 + [6, 6, 9], [*numbers, 0]], counts, axis=1)
    return Cloud((world - pose[:3, 3]) @ pose[:3, :3], label=label, instance=instance), pose


def ids_of(cloud):
    by_object = cloud.instance[: -len(GROUND)].reshape(-1, POINTS)
    assert (by_object == by_object[:, :1]).all()
    assert not cloud.instance[-len(GROUND) :].any()
    return by_object[:, 0].tolist()


def step(tracker, tenths, has_pose=False, **options):
    cloud, pose = scene(tenths / 10, **options)
    return ids_of(tracker(cloud, tenths / 10, pose if has_pose else None))


@pytest.mark.parametrize("has_pose", [False, True])
def test_ids_last_through_dropped_frames_and_a_short_occlusion(has_pose):
    tracker = Tracker()
    first = step(tracker, 0, has_pose)
    assert len(set(first) - {0}) == len(SHAPES)
    for tenths in 1, 2, 3, 5, 6, 9, 10, 11, 12:
        hidden = (2, 6) if 4 < tenths < 11 else ()
        expected = [0 if n in hidden else each for n, each in enumerate(first)]
        assert step(tracker, tenths, has_pose, hidden=hidden) == expected


def test_an_object_that_was_long_gone_is_a_new_one():
    tracker = Tracker()
    ids = [step(tracker, n, hidden=[4] if 1 < n < 15 else ()) for n in range(16)]
    assert ids[-1][4] not in ids[0]
    assert ids[-1][5] == ids[0][5]


def test_time_that_jumps_back_starts_afresh():
    tracker = Tracker()
    before = [step(tracker, tenths, has_pose=True) for tenths in (3, 4)][-1]
    assert not set(before) & set(step(tracker, 3, has_pose=True))
    assert not tracker.velocities


@pytest.mark.parametrize("stamp", [None, 0.0])
def test_clouds_without_stamps_keep_their_ids_but_have_no_velocity(stamp):
    tracker, frames = Tracker(), [scene(tenths / 10) for tenths in range(4)]
    assert len({tuple(ids_of(tracker(cloud, stamp, pose))) for cloud, pose in frames}) == 1
    assert not tracker.velocities


def test_velocity_is_true_along_the_axes_of_the_cloud_and_needs_a_pose():
    tracker, far_away = Tracker(), np.eye(4)
    far_away[:3, 3] = 456_000, 5_428_000, 100
    for tenths in range(6):
        cloud, pose = scene(tenths / 10, tilt=0.3)
        ids = ids_of(tracker(cloud, 1.7e9 + tenths / 10, far_away @ pose))
        assert len(tracker.velocities) == (len(ids) if tenths else 0)
    found = [tracker.velocities[each] for each in ids]
    np.testing.assert_allclose(found, VELOCITIES @ pose[:3, :3], atol=0.1)
    assert ids_of(tracker(scene(0.6, tilt=0.3)[0], 1.7e9 + 0.6)) == ids
    assert not tracker.velocities


def test_the_larger_part_of_a_split_object_keeps_its_id():
    tracker = Tracker()
    whole = [step(tracker, tenths) for tenths in range(3)][-1][0]
    cloud, _ = scene(0.3)
    is_nose = SHAPES[0][:, 0] > 1
    cloud.instance[:POINTS][is_nose] = 99
    ids = tracker(cloud, 0.3).instance[:POINTS]
    assert set(ids[~is_nose]) == {whole} != set(ids[is_nose])


def test_only_instance_changes_and_generated_points_follow_their_object():
    cloud, _ = scene(0)
    cloud = replace(cloud, generated=np.arange(len(cloud)) % 3 == 0)
    before = cloud.instance.copy()
    tracked = Tracker()(cloud)
    assert all(ids_of(tracked))
    np.testing.assert_equal(tracked.arrays() | {"instance": before}, cloud.arrays())


def test_clouds_with_no_objects_pass_and_unsegmented_ones_are_refused():
    tracker = Tracker()
    for stamp, cloud in enumerate(
        [scene(0)[0], Cloud(np.zeros((0, 3)), label=[], instance=[])] * 2
    ):
        assert len(tracker(cloud, stamp, np.eye(4))) == len(cloud)
    with pytest.raises(ValueError, match="segment it first"):
        tracker(Cloud(GROUND))


def test_obstacles_are_the_measured_points_that_are_not_surely_free():
    points = {
        ("floor", 0.9, False): False,
        ("ceiling", 0.9, False): False,
        ("floor", 0.4, False): True,
        ("chair", 0.9, False): True,
        ("unlabelled", 0, False): True,
        ("chair", 0.9, True): False,
        ("floor", 0.4, True): False,
    }
    names, confidence, generated = zip(*points, strict=True)
    label = [ROOM_LABEL[name] for name in names]
    cloud = Cloud(GROUND[:7], generated=generated, label=label, confidence=confidence)
    found = find_obstacles(cloud, ROOM_CLASSES, ObstacleSettings())
    np.testing.assert_array_equal(found.xyz, cloud.xyz[list(points.values())])


def test_a_raw_drives_poses_agree_with_the_speed_that_it_recorded(data):
    drive = find_drive(data / "kitti-raw")
    poses = read_poses(drive)
    fixes = sorted(drive[0].path.parents[2].glob("oxts/data/*.txt"))
    forward = np.linalg.solve(poses[:-1], poses[1:])[:, 0, 3]
    recorded = np.array([np.loadtxt(path)[8] for path in fixes[1:]])
    speeds = forward / np.diff([scan.seconds for scan in drive])
    assert np.median(np.abs(speeds - recorded)) < 0.3


def test_real_cars_and_people_keep_their_ids_and_parked_cars_stand_still(data, segmenter):
    score = score_tracker(segmenter, data / "semantickitti")
    assert score["matched detections"] > 900
    assert score["id changes without poses"] <= score["matched detections"] / 100
    assert score["id changes with poses"] <= score["matched detections"] / 100
    assert score["of those, under 0.5 m/s"] >= 0.9 * score["parked cars with a velocity"] > 500
    assert score["their median error in m/s"] < 0.4


def test_the_boxes_of_a_raw_drive_keep_their_ids(data, segmenter):
    (boxes,) = (data / "kitti-raw").rglob("tracking_label*.txt")
    score = score_tracker(segmenter, data / "kitti-raw", boxes)
    assert score["matched detections"] > 200
    assert score["id changes without poses"] <= score["matched detections"] / 100
    assert score["their median error in m/s"] < 0.5
