"""Bags as other tools write them."""

import numpy as np
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

TYPES = get_typestore(Stores.ROS1_NOETIC)
TYPES.register(get_types_from_msg("string note", "own_msgs/msg/Note"))
TYPES.register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)
START = 1_317_042_272


def make(kind, *values):
    return TYPES.types[kind.replace("/", "/msg/")](*values)


def kitti2bag_messages(clouds, topics=("/kitti/velo/pointcloud",), damaged=None):
    """With its field `i` and its unlatched /tf_static, and with ROS 1's leading slashes."""
    for number, cloud in enumerate(clouds):
        stamp, time = make("builtin_interfaces/Time", START, number * 10**8), START * 10**9
        time += number * 10**8
        for topic, parent, child in ("/tf_static", "base", "/velo"), ("/tf", "/world", "base"):
            place = make("geometry_msgs/Vector3", float(number), 0.0, 0.0)
            pose = make(
                "geometry_msgs/Transform", place, make("geometry_msgs/Quaternion", 0, 0, 0, 1)
            )
            header = make("std_msgs/Header", 0, stamp, parent)
            transform = make("geometry_msgs/TransformStamped", header, child, pose)
            yield topic, time, make("tf2_msgs/TFMessage", [transform])
        yield "/notes", time, make("own_msgs/Note", "hello")
        data = np.column_stack([cloud.xyz, cloud.intensity]).view(np.uint8).ravel()
        fields = [make("sensor_msgs/PointField", n, 4 * i, 7, 1) for i, n in enumerate("xyzi")]
        outline = make("std_msgs/Header", 0, stamp, "/velo"), 1, len(cloud), fields, False, 16
        rest = len(data), data[:-9] if number == damaged else data, False
        for topic in topics:
            yield topic, time + 1, make("sensor_msgs/PointCloud2", *outline, *rest)


def write_ros1_bag(path, clouds, **options):
    connections = {}
    with Writer(path) as bag:
        for topic, time, message in kitti2bag_messages(clouds, **options):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=TYPES)
            bag.write(connections[topic], time, TYPES.serialize_ros1(message, kind))


def write_ros1_mcap(path, clouds):
    with path.open("wb") as file:
        bag = McapWriter(file)
        bag.start("ros1")
        for topic, time, message in kitti2bag_messages(clouds):
            kind = message.__msgtype__
            definition = TYPES.generate_msgdef(kind)[0].encode()
            schema = bag.register_schema(kind.replace("/msg/", "/"), "ros1msg", definition)
            data = bytes(TYPES.serialize_ros1(message, kind))
            bag.add_message(bag.register_channel(topic, "ros1", schema), time, data, time)
        bag.finish()
