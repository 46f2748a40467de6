import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_perception.io.cdr import read_cloud_message
from pc_perception.ros import transport
from pc_perception.ros.cloud_message import deserialised_cloud


@pytest.mark.parametrize("length", range(5))
def test_a_message_read_in_place_is_what_rclpy_wrote(length):
    xyz = np.arange(18, dtype=np.float32).reshape(6, 3)
    names = ["x", "y", "z", "é" + "_" * length]
    message = PointCloud2(
        header=Header(frame_id="f" * length),
        height=2,
        width=3,
        fields=[PointField(name=name, offset=4 * n, datatype=7) for n, name in enumerate(names)],
        point_step=12,
        row_step=36,
        data=xyz.tobytes(),
    )
    message.header.stamp.sec, message.header.stamp.nanosec = -7, 999_999_999
    serialised = serialize_message(message)
    cloud, header = deserialised_cloud(serialised)
    assert header == message.header
    np.testing.assert_array_equal(cloud.xyz, xyz)
    assert read_cloud_message(serialised).data.obj is serialised
    for end in range(0, len(serialised) - 4, 7):
        with pytest.raises(ValueError, match="cut short"):
            read_cloud_message(serialised[:end])


def test_a_big_endian_computers_message_is_read_too():
    body = struct.pack(">iII2s2xIIIB3xIII3s", 1, 2, 2, b"a", 3, 4, 0, 1, 5, 6, 3, b"xyz")
    assert read_cloud_message(bytes(4) + body) == (1, 2, "a", 3, 4, [], 1, 5, 6, b"xyz")


@pytest.fixture
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if "FAST" not in k})
    monkeypatch.setattr(transport, "LEAST_FREE_BYTES", 0)
    return os.environ


def test_fast_dds_takes_the_profile(environment):
    transport.use_large_cloud_profile()
    code = "import rclpy; rclpy.init(); n = rclpy.create_node('n')"
    code += "; print(open('/proc/self/maps').read()); n.destroy_node()"
    maps = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    spans = [line.split()[0].split("-") for line in maps.splitlines() if "/dev/shm/fast" in line]
    assert max(int(end, 16) - int(start, 16) for start, end in spans) >= 64 << 20


@pytest.mark.parametrize("reason", ["variable", "file", "little shared memory"])
def test_the_profile_yields(reason, environment, monkeypatch, tmp_path):
    if reason == "variable":
        environment["FASTDDS_DEFAULT_PROFILES_FILE"] = "mine.xml"
    elif reason == "file":
        (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    else:
        monkeypatch.setattr(transport, "LEAST_FREE_BYTES", 1 << 60)
    before = dict(environment)
    transport.use_large_cloud_profile()
    assert environment == before
