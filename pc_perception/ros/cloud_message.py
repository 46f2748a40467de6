"""Clouds to and from serialised PointCloud2 messages."""

import array
import struct

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_perception.cloud import Cloud
from pc_perception.io.pointcloud2 import decode, describe_fields
from pc_perception.io.records import to_records

PLACEHOLDER = b"data"


def deserialised_cloud(serialised: bytes) -> tuple[Cloud, Header]:
    message = deserialize_message(serialised, PointCloud2)
    return decode(message), message.header


def serialised_cloud(cloud: Cloud, header: Header) -> bytes:
    """A PointCloud2, ready to publish.

    rclpy is five times slower than a copy at serialising points, so it does only the rest.
    """
    records = to_records(cloud)
    outline = PointCloud2(
        header=header,
        height=1,
        width=len(records),
        fields=[PointField(**field) for field in describe_fields(records.dtype)],
        point_step=records.itemsize,
        row_step=records.nbytes,
        data=array.array("B", PLACEHOLDER),
        is_dense=bool(cloud.has_return().all()),
    )
    sequence = struct.pack("=I", len(PLACEHOLDER)) + PLACEHOLDER
    before, _, after = serialize_message(outline).rpartition(sequence)
    return b"".join([before, struct.pack("=I", records.nbytes), records.data, after])
