"""Publishes a sequence of clouds at a steady pace."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pc_perception.cloud import Cloud
from pc_perception.io.drives import SCAN_PERIOD, Scan, read_poses
from pc_perception.io.files import read_cloud
from pc_perception.ros.cloud_message import serialised_cloud
from pc_perception.ros.frames import pose_publisher
from pc_perception.ros.settings import PlaySettings

# A longer jump means that frames are missing from the folder; nobody wants to sit through it.
LONGEST_PAUSE = 1.0
# The subscriber learns of the match a moment after we do, and would miss the first scan.
SETTLING_TIME = 0.5


class Cue(NamedTuple):
    cloud: Cloud
    pause: float
    """The seconds that should pass after it."""
    pose: np.ndarray | None = None


def paced(drive: list[Scan], settings: PlaySettings) -> Iterator[Cue]:
    times, poses = [scan.seconds for scan in drive], read_poses(drive)
    pauses = [min(max(b - a, 0), LONGEST_PAUSE) for a, b in itertools.pairwise(times)]
    scans = list(enumerate([*pauses, SCAN_PERIOD]))
    for index, pause in itertools.cycle(scans) if settings.loop else scans:
        pose = None if poses is None else poses[index]
        yield Cue(
            read_cloud(drive[index].path), 1 / settings.rate if settings.rate else pause, pose
        )


def play(
    clouds: Iterable[Cue],
    settings: PlaySettings,
    on_sending: Callable[[Time, Cloud], None] | None = None,
) -> None:
    """Each cloud is stamped with the time at which it is sent."""
    node = rclpy.create_node("player")
    publisher = node.create_publisher(PointCloud2, settings.topic, 10)
    publish_pose = pose_publisher(node, settings.fixed_frame)
    if settings.wait:
        node.get_logger().info(f"waiting for a subscriber on {publisher.topic_name}")
        topics = [node.resolve_topic_name(t) for t in (settings.topic, settings.wait_for) if t]
        while not all(map(node.count_subscribers, topics)):
            time.sleep(0.05)
        time.sleep(SETTLING_TIME)
    due, count = time.monotonic(), 0
    for cloud, pause, pose in clouds:
        time.sleep(max(due - time.monotonic(), 0))
        now = node.get_clock().now()
        if on_sending:
            on_sending(now, cloud)
        header = Header(stamp=now.to_msg(), frame_id=settings.frame)
        if pose is not None:
            publish_pose(header, pose)
        publisher.publish(serialised_cloud(cloud, header))
        # After a stall, carry on from now rather than send a burst.
        due, count = max(due + pause, time.monotonic()), count + 1
    publisher.wait_for_all_acked(Duration(seconds=5))
    node.get_logger().info(f"played {count} scans")
    node.destroy_node()
