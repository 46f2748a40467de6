from types import SimpleNamespace

import numpy as np
import pytest

from pc_perception.io.pointcloud2 import DATATYPES, decode

CODES = {kind: code for code, kind in DATATYPES.items()}
XYZ = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}
POINTS = np.arange(36, dtype=np.float32).reshape(12, 3)
LAYOUTS = {
    "velodyne": (22, XYZ | {"intensity": ("f4", 12), "ring": ("u2", 16), "time": ("f4", 18)}),
    "ouster": (48, XYZ | {"reflectivity": ("u2", 24), "intensity": ("f4", 16)}),
    "autoware": (16, XYZ | {"intensity": ("u1", 12)}),
    "kitti2bag": (16, XYZ | {"i": ("f4", 12)}),
    "doubles": (27, {"intensity": ("i2", 0), "z": ("f8", 3), "y": ("f8", 11), "x": ("f8", 19)}),
}


def message(point_step=12, fields=XYZ, height=1, padding=0, order="<", **columns):
    width = 12 // height
    row_step = width * point_step + padding
    data = bytearray(b"\xff" * height * row_step)
    columns |= dict(zip("xyz", POINTS.T, strict=True))
    for name, (kind, offset) in fields.items():
        view = np.ndarray((height, width), order + kind, data, offset, (row_step, point_step))
        view[:] = np.reshape(columns.get(name, np.zeros(12)), (height, width))
    return SimpleNamespace(
        height=height,
        width=width,
        point_step=point_step,
        row_step=row_step,
        is_bigendian=order == ">",
        data=bytes(data),
        fields=[
            SimpleNamespace(name=name, offset=offset, datatype=CODES[kind], count=1)
            for name, (kind, offset) in fields.items()
        ],
    )


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("height", "padding"), [(1, 0), (3, 0), (4, 7)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_cloud(layout, height, padding, order):
    bright = np.arange(12) + 100
    cloud = decode(message(*LAYOUTS[layout], height, padding, order, intensity=bright, i=bright))
    np.testing.assert_array_equal(cloud.xyz, POINTS)
    np.testing.assert_array_equal(cloud.intensity, bright)


@pytest.mark.parametrize("order", "<>")
def test_colour_is_read_from_its_bits_even_where_they_spell_nan(order):
    packed = message(20, XYZ | {"rgb": ("u4", 16)}, order=order, rgb=[0xFFFF8001] * 12)
    packed.fields[-1].datatype = CODES["f4"]
    assert decode(packed).rgb.tolist() == [[255, 128, 1]] * 12


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": b"123"}, "cut short"),
        ({"width": 4_000_000_000}, "cut short"),
        ({"point_step": 8}, "field z ends beyond"),
        ({"height": 2, "row_step": 5}, "row_step"),
        ({"fields": message().fields[:2]}, "no field z"),
        ({"fields": []}, "no field x or y or z"),
        ({"fields": [SimpleNamespace(name="x", offset=0, datatype=0)]}, "unknown datatype"),
    ],
)
def test_a_malformed_message_names_its_fault(change, cause):
    with pytest.raises(ValueError, match=cause):
        decode(SimpleNamespace(**vars(message()) | change))


@pytest.mark.parametrize("fields", [[], message().fields])
def test_an_empty_message_is_an_empty_cloud(fields):
    empty = vars(message()) | {"width": 0, "data": b"", "fields": fields}
    assert len(decode(SimpleNamespace(**empty))) == 0
