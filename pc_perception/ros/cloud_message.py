"""Clouds to and from serialised PointCloud2 messages."""

import array
import math
import struct

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_perception.cloud import Cloud
from pc_perception.io.cdr import read_cloud_message
from pc_perception.io.pointcloud2 import decode, describe_cloud
from pc_perception.io.records import to_records

PLACEHOLDER = b"data"


def deserialised_cloud(serialised: bytes, max_points: float = math.inf) -> tuple[Cloud, Header]:
    message = read_cloud_message(serialised)
    if (points := message.height * message.width) > max_points:
        raise ValueError(f"it has {points:,} points, and max_points is {max_points:,}")
    stamp = Time(sec=message.sec, nanosec=message.nanosec)
    return decode(message), Header(stamp=stamp, frame_id=message.frame_id)


def serialised_cloud(
    cloud: Cloud, header: Header, packed_colour: np.ndarray | None = None
) -> bytes:
    """A PointCloud2, ready to publish.

    rclpy is five times slower than a copy at serialising points, so it does only the rest.
    """
    records = to_records(cloud, packed_colour)
    described = describe_cloud(cloud, records, PointField)
    outline = PointCloud2(header=header, data=array.array("B", PLACEHOLDER), **described)
    sequence = struct.pack("=I", len(PLACEHOLDER)) + PLACEHOLDER
    before, _, after = serialize_message(outline).rpartition(sequence)
    return b"".join([before, struct.pack("=I", records.nbytes), records.data, after])
