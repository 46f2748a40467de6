"""Finds the input topic, and subscribes with a QoS that suits its publisher."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import PointCloud2

from pc_perception.ros.settings import CLOUD_TOPICS
from pc_perception.settings import STAGES

# What the graph calls a node between the discovery of its publisher and of itself.
UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"


class Source:
    """Call `refresh` now and then: drivers start late, and restart."""

    def __init__(self, node: Node, topic: str, on_cloud: Callable[[bytes], None]) -> None:
        self._node, self._on_cloud, self._may_choose = node, on_cloud, not topic
        self._subscription: Subscription | None = None
        self._subscribed_as: tuple[str, ReliabilityPolicy] | None = None
        self.topic = topic and node.resolve_topic_name(topic)
        self.problem = ""
        """Why nothing can arrive, as far as the graph shows."""

    def refresh(self) -> None:
        if self._may_choose and not (self.topic and self._node.count_publishers(self.topic)):
            candidates = self._foreign_cloud_topics()
            if len(candidates) != 1:
                self.problem = (
                    f"set input_topic to one of {', '.join(candidates)}"
                    if candidates
                    else "waiting for a PointCloud2 topic to appear"
                )
                return
            self.topic = candidates[0]

        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self.problem = "" if publishers else f"waiting for a publisher on {self.topic}"
        # Best effort hears any publisher but loses large clouds, so it is a last resort.
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        lossy = ReliabilityPolicy.BEST_EFFORT in offered
        reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        if self._subscribed_as != (self.topic, reliability):
            self.close()
            qos = QoSProfile(depth=10, reliability=reliability)
            # Raw, so that a frame that gets skipped is never deserialised.
            self._subscription = self._node.create_subscription(
                PointCloud2, self.topic, self._on_cloud, qos, raw=True
            )
            self._subscribed_as = self.topic, reliability
            self._node.get_logger().info(f"reading {self.topic} ({reliability.name.lower()})")

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._subscribed_as = None

    def _foreign_cloud_topics(self) -> list[str]:
        return sorted(
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if "sensor_msgs/msg/PointCloud2" in types and self._is_foreign(topic)
        )

    def _is_foreign(self, topic: str) -> bool:
        """Whether something other than a node of this package publishes there."""
        names = {each.node_name for each in self._node.get_publishers_info_by_topic(topic)}
        if topic.rpartition("/")[2] in CLOUD_TOPICS:
            names -= {*STAGES, UNKNOWN_NODE, self._node.get_name()}
        return bool(names)
