"""Finds the input topic, and subscribes with a QoS that suits its publisher."""

import time
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import PointCloud2

from pc_perception.ros.graph import cloud_publishers, foreign_cloud_topics, why_no_clouds
from pc_perception.ros.settings import TopicSettings

RELIABLE, BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
VOLATILE, LATCHED = DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL
# In seconds.
LONGEST_SILENCE = 3.0


class Source:
    """Call `refresh` now and then: drivers start late, and restart."""

    def __init__(self, node: Node, on_cloud: Callable[[bytes], None]) -> None:
        self._node, self._on_cloud = node, on_cloud
        self._subscription: Subscription | None = None
        self._subscribed_as: tuple[str, ReliabilityPolicy, DurabilityPolicy] | None = None
        self._bystanders: set[str] | None = None
        self._heard_at = 0.0
        self.topic = ""
        self.problem = ""
        """Why nothing arrives, as far as the graph shows."""

    def refresh(self, settings: TopicSettings) -> None:
        wanted = settings.input_topic
        self.topic = self._node.resolve_topic_name(wanted) if wanted else self._choose_topic()
        publishers = cloud_publishers(self._node, self.topic) if self.topic else []
        offers = [publisher.qos_profile for publisher in publishers]
        # Subscribing ahead of the publisher catches its first cloud. DDS may refuse another type.
        if offers or (self.topic and not self._node.count_publishers(self.topic)):
            self._subscribe(*self._suitable_qos(offers, settings.reliability))
        else:
            self.close()

        if not offers:
            self._heard_at = time.monotonic()
            problem = why_no_clouds(self._node, self.topic)
        elif settings.reliability == "reliable" and all(_is_lossy(each) for each in offers):
            problem = (
                f"incompatible QoS: {self.topic} is best effort, which a reliable subscriber "
                "cannot hear; set reliability to matched"
            )
        elif time.monotonic() - self._heard_at > LONGEST_SILENCE:
            hint = "; it is best effort, which loses large ones" * any(map(_is_lossy, offers))
            problem = f"no clouds on {self.topic}, though it has a publisher{hint}"
        else:
            problem = ""
        if problem not in ("", self.problem):
            self._node.get_logger().info(problem)
        self.problem = problem

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._subscribed_as = None

    def _choose_topic(self) -> str:
        if self.topic and cloud_publishers(self._node, self.topic):
            self._bystanders = None
            return self.topic
        candidates = set(foreign_cloud_topics(self._node))
        # While our driver restarts, another sensor or a consumer's cloud must not take its place.
        if self.topic and self._bystanders is None:
            self._bystanders = set(candidates)
        candidates -= self._bystanders or set()
        return candidates.pop() if len(candidates) == 1 else self.topic

    def _suitable_qos(
        self, offers: list[QoSProfile], reliability: str
    ) -> tuple[ReliabilityPolicy, DurabilityPolicy]:
        # With no publisher, expect the one that was here to come back.
        matched, durability = (
            self._subscribed_as[1:] if self._subscribed_as else (RELIABLE, VOLATILE)
        )
        if offers:
            # Best effort hears any publisher but loses large clouds, so it is a last resort.
            matched = BEST_EFFORT if any(map(_is_lossy, offers)) else RELIABLE
            durability = LATCHED if all(each.durability == LATCHED for each in offers) else VOLATILE
        is_matched = reliability == "matched"
        return matched if is_matched else ReliabilityPolicy[reliability.upper()], durability

    def _subscribe(self, reliability: ReliabilityPolicy, durability: DurabilityPolicy) -> None:
        if self._subscribed_as == (self.topic, reliability, durability):
            return
        self.close()
        qos = QoSProfile(depth=10, reliability=reliability, durability=durability)
        # Raw, so that a frame that gets skipped is never deserialised.
        self._subscription = self._node.create_subscription(
            PointCloud2, self.topic, self._receive, qos, raw=True
        )
        self._subscribed_as = self.topic, reliability, durability
        self._heard_at = time.monotonic()
        self._node.get_logger().info(f"reading {self.topic} ({reliability.name.lower()})")

    def _receive(self, serialised: bytes) -> None:
        self._heard_at = time.monotonic()
        self._on_cloud(serialised)


def _is_lossy(offer: QoSProfile) -> bool:
    return offer.reliability == BEST_EFFORT
