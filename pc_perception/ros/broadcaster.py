"""Puts a recording's transforms on TF, if ROS has it."""

from collections.abc import Sequence

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time

from pc_perception.io.recording import MOVING_TF, STATIC_TF, Transform
from pc_perception.ros.frames import QOS, TFMessage


class Broadcaster:
    def __init__(self, node: Node) -> None:
        topics = QOS if TFMessage else {}
        self._publishers = {t: node.create_publisher(TFMessage, t, QOS[t]) for t in topics}
        self._static: dict[str, Transform] = {}

    def send(self, transforms: Sequence[Transform], since: int) -> None:
        """Their stamps count from `since`."""
        moving = [each for each in transforms if each.topic == MOVING_TF]
        static = {
            each.child: each._replace(stamp=0) for each in transforms if each.topic == STATIC_TF
        }
        self._static |= static
        # A latched topic keeps only its last message, so that must hold them all.
        batches = {MOVING_TF: moving, STATIC_TF: list(self._static.values()) if static else []}
        for topic, publisher in self._publishers.items():
            if batches[topic]:
                publisher.publish(
                    TFMessage(transforms=[_stamped(t, since) for t in batches[topic]])
                )


def _stamped(transform: Transform, since: int) -> TransformStamped:
    message = TransformStamped(child_frame_id=transform.child)
    message.header.frame_id = transform.parent
    # One from another clock than the cloud's must still fit in a stamp.
    nanoseconds = min(max(since + transform.stamp, 0), (2**31 - 1) * 10**9)
    message.header.stamp = Time(nanoseconds=nanoseconds).to_msg()
    place, turn = message.transform.translation, message.transform.rotation
    place.x, place.y, place.z = transform.translation
    turn.x, turn.y, turn.z, turn.w = transform.rotation
    return message
