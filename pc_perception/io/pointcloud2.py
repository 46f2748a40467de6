"""The bytes of a sensor_msgs/PointCloud2, read through one NumPy view. It needs no ROS."""

from typing import Any

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.records import CHANNEL_NAMES, COLOUR_NAMES, KNOWN_NAMES, from_records

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
# PointField's datatype constants.
DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
LARGEST_POINT = 1 << 20


def decode(message: Any) -> Cloud:
    """Raises ValueError, naming the cause, if the message contradicts itself."""
    height, width, point_step = message.height, message.width, message.point_step
    if height * width == 0 and not message.fields:
        return Cloud(np.empty((0, 3)))
    layout = _layout(message)
    # Some drivers get row_step wrong. It matters only if there is room for padding.
    is_packed = height <= 1 or len(message.data) == height * width * point_step
    row_step = width * point_step if is_packed else message.row_step
    if row_step < width * point_step:
        raise ValueError(f"row_step {row_step} is less than {width} points of {point_step} bytes")
    needed = (height - 1) * row_step + width * point_step if height * width else 0
    if len(message.data) < needed:
        raise ValueError(
            f"the data is cut short: {height}×{width} points need {needed} bytes, "
            f"but there are {len(message.data)}"
        )
    if needed == 0:
        return from_records(np.empty(0, layout))
    return from_records(
        np.ndarray((height, width), layout, message.data, 0, (row_step, point_step))
    )


def describe_cloud(cloud: Cloud, records: np.ndarray, point_field: Any) -> dict[str, Any]:
    """The arguments of a PointCloud2 of the cloud's records, but for the header and the data."""
    codes = {np.dtype(kind): code for code, kind in DATATYPES.items()}
    fields = [
        point_field(name=name, offset=offset, datatype=codes[kind], count=1)
        for name, (kind, offset, *_) in (records.dtype.fields or {}).items()
    ]
    return {
        "height": 1,
        "width": len(records),
        "fields": fields,
        "is_bigendian": False,
        "point_step": records.itemsize,
        "row_step": records.nbytes,
        "is_dense": bool(np.isfinite(cloud.xyz).all()),
    }


def _layout(message: Any) -> np.dtype:
    """The fields that we use. Of several values, that is the first, or a colour's first three."""
    if message.point_step > LARGEST_POINT:
        raise ValueError(f"a point_step of {message.point_step:,} bytes is not credible")
    fields: Any = {}
    for field in message.fields:
        name = field.name.lower()
        if name not in KNOWN_NAMES:
            continue
        if field.datatype not in DATATYPES:
            raise ValueError(f"field {name} has the unknown datatype {field.datatype}")
        kind = np.dtype((">" if message.is_bigendian else "<") + DATATYPES[field.datatype])
        parts = CHANNEL_NAMES[0] if name in COLOUR_NAMES and field.count >= 3 else (name,)
        if field.offset + len(parts) * kind.itemsize > message.point_step:
            raise ValueError(f"field {name} ends beyond the point_step of {message.point_step}")
        for index, part in enumerate(parts):
            fields.setdefault(part, (kind, field.offset + index * kind.itemsize))
    return np.dtype(fields)
