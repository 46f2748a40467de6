"""A node's publishers. Each message is built only if its topic has a subscriber."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.io.records import as_labelled_topic
from pc_perception.mounting import Mounting
from pc_perception.ros.cloud_message import serialised_cloud
from pc_perception.ros.object_messages import class_list, instance_list, markers, own_messages
from pc_perception.ros.settings import SEGMENTING_TOPICS, UPSAMPLING_TOPICS, TopicSettings
from pc_perception.segmentation.boxes import find_boxes
from pc_perception.segmentation.obstacles import find_obstacles
from pc_perception.stages import Stage

# Reliable, or RViz would hear nothing.
STREAM = QoSProfile(depth=5)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Result(NamedTuple):
    received: bytes
    header: Header
    cloud: Cloud
    mounting: Mounting
    velocities: dict[int, np.ndarray]


def cloud_topics(stage: Stage) -> tuple[str, ...]:
    return UPSAMPLING_TOPICS * stage.upsamples + SEGMENTING_TOPICS * bool(stage.classes)


class Outputs:
    def __init__(self, node: Node, stage: Stage) -> None:
        self._node, self._classes = node, (classes := stage.classes)
        types: dict[str, type] = dict.fromkeys(cloud_topics(stage), PointCloud2)
        if classes:
            types |= {"markers": MarkerArray}
        if classes and own_messages:
            types |= {
                "instances": own_messages.InstanceArray,
                "classes": own_messages.PointClassArray,
            }
        elif classes:
            node.get_logger().warning(
                "pc_perception_msgs is not built, so there is no `instances` or `classes` topic"
            )
        self._publishers: dict[str, Publisher] = {
            topic: node.create_publisher(kind, topic, LATCHED if topic == "classes" else STREAM)
            for topic, kind in types.items()
        }

    def announce_classes(self) -> None:
        if "classes" in self._publishers:
            self._publishers["classes"].publish(class_list(self._classes))

    def publish(self, result: Result, settings: TopicSettings) -> None:
        (received, header, cloud, mounting, velocities), classes = result, self._classes
        boxes = cache(lambda: find_boxes(cloud, mounting))
        dense = replace(cloud, label=None, instance=None, confidence=None)
        builders: dict[str, Callable[[], Any]] = {
            "obstacles": lambda: serialised_cloud(find_obstacles(cloud, classes, settings), header),
            "labelled": lambda: _labelled(cloud, header, classes, settings.colour),
            "instances": lambda: instance_list(boxes(), velocities, classes, header),
            "markers": lambda: markers(boxes(), velocities, classes, header),
            "dense": lambda: serialised_cloud(dense, header),
            "measured": lambda: received,
        }
        if cloud.generated is not None and len(cloud) and cloud.generated.all():
            # With the measured points replaced, an empty cloud would call the way clear.
            del builders["obstacles"]
        for topic, build in builders.items():
            publisher = self._publishers.get(topic)
            if publisher is not None and publisher.get_subscription_count():
                publisher.publish(build())

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)


def _labelled(cloud: Cloud, header: Header, classes: Sequence[PointClass], colour: str) -> bytes:
    whole, packed_colour = as_labelled_topic(cloud, classes, colour)
    return serialised_cloud(whole, header, packed_colour)
