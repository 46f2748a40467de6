"""PointCloud2 messages as real drivers lay them out, and as the standard allows."""

from types import SimpleNamespace

import numpy as np

from pc_perception.io.pointcloud2 import DATATYPES

CODES = {kind: code for code, kind in DATATYPES.items()}
XYZ = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}
XYZI = XYZ | {"intensity": ("f4", 12)}
OUSTER = {"t": ("u4", 20), "reflectivity": ("u2", 24), "ring": ("u2", 26), "range": ("u4", 32)}
# The point step, each field's type and offset, and what the driver writes for no return.
DRIVERS = {
    "velodyne": (22, XYZI | {"ring": ("u2", 16), "time": ("f4", 18)}, np.nan),
    "ouster": (48, OUSTER | XYZ | {"intensity": ("f4", 16)}, 0),
    "livox": (26, XYZI | {"tag": ("u1", 16), "line": ("u1", 17), "timestamp": ("f8", 18)}, 0),
    "hesai": (26, XYZI | {"ring": ("u2", 16), "timestamp": ("f8", 18)}, np.nan),
    "robosense": (16, XYZI, np.nan),
    "autoware": (16, XYZ | {"intensity": ("u1", 12), "channel": ("u2", 14)}, 0),
    "gazebo": (32, XYZ | {"intensity": ("f4", 16), "ring": ("u2", 24)}, np.inf),
    "carla": (18, XYZI | {"ring": ("u2", 16)}, -np.inf),
    "kitti2bag": (16, XYZ | {"i": ("f4", 12)}, np.nan),
    "realsense": (20, XYZ | {"rgb": ("f4", 16)}, 0),
    "depth_image_proc": (32, XYZ | {"rgb": ("f4", 16)}, np.nan),
    "zed": (16, XYZ | {"rgb": ("f4", 12)}, np.inf),
    "doubles": (27, {"I": ("i2", 0), "Z": ("f8", 3), "Y": ("f8", 11), "X": ("f8", 19)}, 1e300),
}


def message(columns, point_step=12, fields=XYZ, height=1, padding=0, order="<"):
    """A field is its type, its offset and maybe a count. Bytes that no column fills are noise."""
    width = len(columns["x"]) // height
    row_step = width * point_step + padding
    data = bytearray(np.random.default_rng(0).bytes(height * row_step))
    for name, (kind, offset, *_) in fields.items():
        if (column := columns.get(name.lower())) is not None and width:
            view = np.ndarray((height, width), order + kind, data, offset, (row_step, point_step))
            view[:] = np.reshape(column, (height, width))
    described = [
        SimpleNamespace(name=name, offset=offset, datatype=CODES[kind], count=(*count, 1)[0])
        for name, (kind, offset, *count) in fields.items()
    ]
    sizes = {"height": height, "width": width, "point_step": point_step, "row_step": row_step}
    return SimpleNamespace(**sizes, is_bigendian=order == ">", data=bytes(data), fields=described)


def columns_of(xyz, **others):
    return dict(zip("xyz", np.transpose(xyz), strict=True)) | others
