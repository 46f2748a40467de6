"""Publishes a sequence of clouds at a steady pace."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import rclpy
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pc_perception.cloud import Cloud
from pc_perception.io.drives import SCAN_PERIOD
from pc_perception.io.recording import FILES_FRAME, Recording, Transform, open_recording
from pc_perception.ros.broadcaster import Broadcaster
from pc_perception.ros.cloud_message import serialised_cloud
from pc_perception.ros.settings import PlaySettings

# A longer jump means that frames are missing from the folder; nobody wants to sit through it.
LONGEST_PAUSE = 1.0
# The subscriber learns of the match a moment after we do, and would miss the first scan.
SETTLING_TIME = 0.5


class Cue(NamedTuple):
    cloud: Cloud | None
    """None if it could not be read."""
    pause: float
    """The seconds that should pass after it."""
    frame_id: str = FILES_FRAME
    transforms: Sequence[Transform] = ()
    """Their stamps count from the cloud's."""


def open_source(source: Path, settings: PlaySettings) -> Recording:
    # The launch file has one topic for both ends.
    return open_recording(
        source, settings.input_topic, settings.frame, settings.fixed_frame, settings.topic
    )


def paced(recording: Recording, settings: PlaySettings) -> Iterator[Cue]:
    is_playing = True
    while is_playing:
        good = 0
        for frame, following in pairwise(chain(recording.frames(), [None])):
            assert frame is not None
            gap = max((following.time - frame.time) / 1e9, 1e-6) if following else SCAN_PERIOD
            pause = 1 / settings.rate if settings.rate else min(gap, LONGEST_PAUSE)
            # A transform keeps its place between two clouds, whatever the pace.
            transforms = [
                each._replace(stamp=round((each.stamp - frame.stamp) * pause / max(gap, 0.01)))
                for each in frame.transforms
            ]
            try:
                cloud, good = frame.read(), good + 1
            except (OSError, ValueError) as error:
                cloud = None
                print(f"skipped {frame.name}: {error}", file=sys.stderr)
            yield Cue(cloud, pause, frame.frame_id, transforms)
        if not good:
            raise ValueError("none of the clouds could be read")
        is_playing = settings.loop


def play(
    cues: Iterable[Cue],
    settings: PlaySettings,
    on_sending: Callable[[Time, Cloud], None] | None = None,
) -> None:
    """Each cloud is stamped with the time at which it is sent."""
    node = rclpy.create_node("player")
    publisher = node.create_publisher(PointCloud2, settings.topic, 10)
    broadcaster = Broadcaster(node)
    if settings.wait:
        node.get_logger().info(f"waiting for a subscriber on {publisher.topic_name}")
        topics = [node.resolve_topic_name(t) for t in (settings.topic, settings.wait_for) if t]
        while not all(map(node.count_subscribers, topics)):
            time.sleep(0.05)
        time.sleep(SETTLING_TIME)
    due, count = time.monotonic(), 0
    for cloud, pause, frame_id, transforms in cues:
        time.sleep(max(due - time.monotonic(), 0))
        now = node.get_clock().now()
        broadcaster.send(transforms, now.nanoseconds)
        if cloud is not None:
            if on_sending:
                on_sending(now, cloud)
            publisher.publish(
                serialised_cloud(cloud, Header(stamp=now.to_msg(), frame_id=frame_id))
            )
            count += 1
        # After a stall, carry on from now rather than send a burst.
        due = max(due + pause, time.monotonic())
    publisher.wait_for_all_acked(Duration(seconds=5))
    node.get_logger().info(f"played {count} scans")
    node.destroy_node()
