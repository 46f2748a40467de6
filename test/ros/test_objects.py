"""Lasting ids, velocities and obstacles, on the topics."""

from dataclasses import replace

import numpy as np
import pytest
from pc_perception_msgs.msg import InstanceArray
from visualization_msgs.msg import Marker, MarkerArray

from pc_perception import Cloud
from pc_perception.classes import STREET_LABEL
from pc_perception.io.pointcloud2 import decode
from pc_perception.io.recording import Transform
from pc_perception.ros import frames
from pc_perception.ros.broadcaster import Broadcaster

SPEED = 8.0
NO_TF = "tf2_ros comes only with a ROS installation"


class Drive:
    """Drives a node toward a street that stands still."""

    def __init__(self, probe, scan, **parameters):
        self.probe, self.scan = probe, scan
        probe.start("segment", **parameters)
        self.labelled = probe.listen("labelled")
        self.instances = probe.listen("instances", InstanceArray)
        self.markers = probe.listen("markers", MarkerArray)
        self.points = probe.connected(probe.publisher())

    def to(self, tenths, cloud=None, **options):
        """The larger cars, by id. Every topic must agree on the ids."""
        if cloud is None:
            cloud = replace(self.scan, xyz=self.scan.xyz - (SPEED * tenths / 10, 0, 0))
        self.instances.clear()
        self.markers.clear()
        labelled = self.probe.served(self.points, self.labelled, cloud, tenths=tenths, **options)
        self.probe.until(lambda: self.instances and self.markers)
        found, (clear, *markers) = self.instances[0].instances, self.markers[0].markers
        ids = set(decode(labelled).instance.tolist()) - {0}
        assert ids == {each.id for each in found} == {each.id for each in markers}
        assert clear.action == Marker.DELETEALL
        return {o.id: o for o in found if o.class_name == "car" and o.point_count > 100}


def speeds(cars):
    assert cars and all(car.has_velocity for car in cars.values())
    return [car.velocity.x for car in cars.values()]


def test_ids_last_until_time_jumps_back_or_the_frame_changes(probe, small_scan):
    drive = Drive(probe, small_scan)
    cars = drive.to(1)
    assert len(cars) > 1
    assert drive.to(2).keys() == cars.keys()
    assert not drive.to(3, Cloud(np.empty((0, 3))))
    again = drive.to(4)
    assert again.keys() == cars.keys()
    assert not any(car.has_velocity for car in again.values())
    looped = drive.to(1)
    assert looped and not looped.keys() & cars.keys()
    assert not drive.to(2, frame="another").keys() & looped.keys()


def test_velocity_follows_the_poses_and_is_unknown_without(probe, small_scan, monkeypatch):
    drive = Drive(probe, small_scan, fixed_frame="odom")
    assert not any(car.has_velocity for tenths in (1, 2) for car in drive.to(tenths).values())
    probe.says("segment", "no velocities without the pose of 'sensor'")
    # If the sensor stands still, it is the street that moves.
    monkeypatch.setattr(frames.Frames, "pose", lambda *_: np.eye(4))
    cars = [drive.to(tenths) for tenths in (3, 4, 5)][-1]
    assert speeds(cars) == pytest.approx([-SPEED] * len(cars), abs=0.5)
    assert cars.keys() <= {m.id for m in drive.markers[0].markers if m.type == Marker.ARROW}


def test_poses_come_from_tf_also_when_a_bag_loops(probe, small_scan):
    pytest.importorskip("tf2_ros", reason=NO_TF)
    broadcaster = Broadcaster(probe.node)
    drive = Drive(probe, small_scan, fixed_frame="odom")
    for start in 1000, 10:
        for step in range(3):
            place = [SPEED * step / 10, 0.0, 0.0]
            pose = Transform("/tf", 0, 0, "odom", "sensor", place, [0.0, 0.0, 0.0, 1.0])
            broadcaster.send([pose], (start + step) * 10**8)
            moved = replace(small_scan, xyz=small_scan.xyz - place)
            cars = drive.to(start + step, moved, frame="/sensor")
        assert not any(speeds(cars))


def test_tf_tells_that_the_sensor_is_upside_down(probe, segmenter, scan):
    pytest.importorskip("tf2_ros", reason=NO_TF)
    mount = Transform("/tf_static", 0, 0, "base_link", "sensor", [0.0] * 3, [1.0, 0.0, 0.0, 0.0])
    Broadcaster(probe.node).send([mount], 0)
    drive = Drive(probe, scan)
    drive.to(1, replace(scan, xyz=scan.xyz * (1, -1, -1)))
    assert np.mean(decode(drive.labelled[0]).label == segmenter(scan).label) > 0.9


@pytest.mark.parametrize("split", [False, True])
def test_obstacles_are_measured_points_that_stand_on_the_ground(probe, truth, scan, split):
    probe.start("upsample" if split else "pipeline")
    if split:
        probe.start("segment", input_topic="dense")
    heard = probe.listen("obstacles")
    obstacles = decode(probe.served(probe.connected(probe.publisher()), heard, scan))
    stayed = np.isin(scan.xyz.view("V12"), obstacles.xyz.view("V12"))[:, 0]
    assert stayed.sum() == len(obstacles)
    assert stayed[truth.label == STREET_LABEL["car"]].mean() > 0.98
    assert stayed[truth.label == STREET_LABEL["road"]].mean() < 0.05
