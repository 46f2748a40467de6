"""A node's publishers. Each message is built only if its topic has a subscriber."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pc_perception.classes import PointClass, palette
from pc_perception.cloud import DTYPES, Cloud
from pc_perception.io.records import pack_colour
from pc_perception.mounting import Mounting
from pc_perception.ros.cloud_message import serialised_cloud
from pc_perception.ros.object_messages import class_list, instance_list, markers, own_messages
from pc_perception.segmentation.boxes import find_boxes

# Reliable, or RViz would hear nothing.
STREAM = QoSProfile(depth=5)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Outputs:
    def __init__(
        self, node: Node, upsamples: bool, classes: Sequence[PointClass], colour: str
    ) -> None:
        """`classes` is empty for a node that does not segment."""
        self._node, self._classes, self._colour = node, classes, colour
        types: dict[str, type] = {}
        if upsamples:
            types |= {"measured": PointCloud2, "dense": PointCloud2}
        if classes:
            types |= {"labelled": PointCloud2, "markers": MarkerArray}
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

    def publish(self, received: bytes, result: Cloud, mounting: Mounting, header: Header) -> None:
        boxes = cache(lambda: find_boxes(result, mounting))
        dense = replace(result, label=None, instance=None, confidence=None)
        builders: dict[str, Callable[[], Any]] = {
            "labelled": lambda: self._labelled(result, header),
            "instances": lambda: instance_list(boxes(), self._classes, header),
            "markers": lambda: markers(boxes(), self._classes, header),
            "dense": lambda: serialised_cloud(dense, header),
            "measured": lambda: received,
        }
        for topic, build in builders.items():
            publisher = self._publishers.get(topic)
            if publisher is not None and publisher.get_subscription_count():
                publisher.publish(build())

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _labelled(self, cloud: Cloud, header: Header) -> bytes:
        """With every field present, so that its layout never changes."""
        assert cloud.label is not None and cloud.instance is not None
        if self._colour == "camera" and cloud.rgb is not None:
            packed = pack_colour(cloud.rgb)
        elif self._colour == "instance":
            colours = np.random.default_rng(0).integers(70, 256, (256, 3), np.uint8)
            colours[0] = 90
            packed = pack_colour(colours).take(cloud.instance, mode="wrap")
        else:
            packed = pack_colour(palette(self._classes)).take(cloud.label)
        absent = {"intensity", "generated"} - cloud.arrays().keys()
        whole = replace(cloud, **{name: np.zeros(len(cloud), DTYPES[name]) for name in absent})
        return serialised_cloud(whole, header, packed)
