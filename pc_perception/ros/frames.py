"""What TF knows about a cloud's frame: its pose, and roughly which way is up.

It works without tf2_ros, and then knows nothing.
"""

import threading
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from pc_perception.io.recording import MOVING_TF, STATIC_TF
from pc_perception.ros.settings import TopicSettings

try:
    import tf2_ros
    from tf2_msgs.msg import TFMessage
except ImportError:
    tf2_ros = TFMessage = None

QOS = {
    MOVING_TF: QoSProfile(depth=100),
    STATIC_TF: QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}
LATEST = Time()
# In seconds: odometry may come a little after its cloud, and a larger step back is a new replay.
LONGEST_WAIT, JUMP_BACK = 0.05, 2


class Frames:
    """Not a TransformListener, which always reads `/tf` and, on Humble, ignores a looping bag."""

    def __init__(self, node: Node) -> None:
        self._node, self._buffer = node, tf2_ros and tf2_ros.BufferCore()
        self._subscriptions: dict[str, Subscription] = {}
        self._newest_second: dict[str, int] = {}
        self._arrived = threading.Condition()

    def refresh(self, settings: TopicSettings) -> None:
        """Python is slow to read a robot's whole `/tf`, so that waits for a `fixed_frame`."""
        if self._buffer:
            self._listen(STATIC_TF, bool(settings.fixed_frame or settings.base_frame))
            self._listen(MOVING_TF, bool(settings.fixed_frame))

    def close(self) -> None:
        for topic in QOS:
            self._listen(topic, False)

    def rough_up(self, header: Header, settings: TopicSettings) -> np.ndarray | None:
        for upright in settings.base_frame, settings.fixed_frame:
            # The cloud's own frame says nothing new, and may be a camera's, with z ahead.
            if self._buffer and _tf_name(upright) not in ("", _tf_name(header.frame_id)):
                try:
                    return self._lookup(upright, header, LATEST)[2, :3].copy()
                except LookupError:
                    continue
        return None

    def pose(self, header: Header, fixed_frame: str) -> np.ndarray:
        """From the cloud's frame to the fixed one, at its stamp. A LookupError says why not."""
        if not self._buffer:
            raise LookupError("tf2_ros is not installed")
        # This raises at once if the frames are not linked at all, when waiting would not help.
        self._lookup(fixed_frame, header, LATEST)
        asked = _tf_name(fixed_frame), _tf_name(header.frame_id), Time.from_msg(header.stamp)
        with self._arrived:
            self._arrived.wait_for(lambda: self._buffer.can_transform_core(*asked)[0], LONGEST_WAIT)
        return self._lookup(fixed_frame, header, asked[2])

    def _lookup(self, target: str, header: Header, time: Time) -> np.ndarray:
        names = _tf_name(target), _tf_name(header.frame_id)
        try:
            transform = self._buffer.lookup_transform_core(*names, time).transform
        except tf2_ros.TransformException as error:
            raise LookupError(str(error)) from error
        pose = np.eye(4)
        turn = [getattr(transform.rotation, axis) for axis in "xyzw"]
        pose[:3, :3] = Rotation.from_quat(turn).as_matrix()
        pose[:3, 3] = [getattr(transform.translation, axis) for axis in "xyz"]
        return pose

    def _listen(self, topic: str, is_wanted: bool) -> None:
        if is_wanted and topic not in self._subscriptions:
            self._subscriptions[topic] = self._node.create_subscription(
                TFMessage, topic, partial(self._store, topic), QOS[topic]
            )
        elif not is_wanted and topic in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(topic))

    def _store(self, topic: str, message: Any) -> None:
        for transform in message.transforms:
            if topic == STATIC_TF:
                self._buffer.set_transform_static(transform, topic)
                continue
            child, second = transform.child_frame_id, transform.header.stamp.sec
            if second < self._newest_second.get(child, second) - JUMP_BACK:
                self._buffer.clear()
                self._newest_second.clear()
            self._newest_second[child] = second
            self._buffer.set_transform(transform, topic)
        with self._arrived:
            self._arrived.notify_all()


def _tf_name(frame: str) -> str:
    """Bags from ROS 1 may start theirs with a slash, which tf2 refuses."""
    return frame.removeprefix("/")
