"""After each of these, the node must serve the next good cloud."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from drivers import DRIVERS, XYZ, columns_of, message
from pc_perception_msgs.msg import InstanceArray
from sensor_msgs.msg import PointCloud2, PointField
from visualization_msgs.msg import MarkerArray

from pc_perception import Cloud, Segmenter
from pc_perception.io.pointcloud2 import decode
from pc_perception.ros.cloud_message import deserialised_cloud, serialised_cloud

SUBSCRIBER = """
import sys, rclpy
from sensor_msgs.msg import PointCloud2
rclpy.init()
node = rclpy.create_node("consumer")
node.create_subscription(PointCloud2, sys.argv[1], lambda _: print(flush=True), 5)
rclpy.spin(node)
"""


def in_ros(sent, **changes):
    fields = [PointField(**vars(field)) for field in sent.fields]
    return PointCloud2(**vars(sent) | {"fields": fields} | changes)


@pytest.fixture
def serves(probe, pipeline, small_scan):
    """Starts a node that builds every output. Call it to check that the node is well."""
    probe.start("pipeline")
    heard, expected = probe.listen("labelled"), pipeline(small_scan)
    probe.listen("obstacles")
    probe.listen("markers", MarkerArray)
    probe.listen("instances", InstanceArray)

    def check(**options):
        answer = decode(probe.served(check.points, heard, small_scan, **options))
        np.testing.assert_array_equal(answer.label, expected.label)
        np.testing.assert_array_equal(answer.instance > 0, expected.instance > 0)

    check.points, check.heard = probe.connected(probe.publisher()), heard
    return check


def errors(capfd):
    return [line for line in capfd.readouterr().err.splitlines() if "INFO" not in line]


def test_odd_clouds_are_answered(probe, serves, small_scan, capfd):
    xyz = small_scan.xyz
    odd = {
        "empty": (xyz[:0], 0),
        "one point": (xyz[:1], 1),
        "all NaN": (xyz * np.nan, 0),
        "in millimetres": (xyz * 1e3, len(xyz)),
        "astronomical": (xyz * 1e35, len(xyz)),
        "microscopic": (xyz * 1e-30, len(xyz)),
        "one point, many times": (np.tile(xyz[:1], (50_000, 1)), 50_000),
        "a line": (xyz * (1, 0, 0), len(xyz)),
    }
    for name, (points, measured) in odd.items():
        answer = decode(probe.served(serves.points, serves.heard, Cloud(points)))
        assert np.count_nonzero(~answer.generated) == measured, name
        assert np.isfinite(answer.xyz).all(), name
        serves()
    assert not errors(capfd)


def test_malformed_clouds_are_refused_and_repeats_are_not_logged(probe, serves, small_scan, capfd):
    good = message(columns_of(small_scan.xyz[:100]))
    faults = {
        "cut short": lambda n: in_ros(good, data=bytes(n)),
        "no field z": lambda n: in_ros(good, fields=in_ros(good).fields[:2]),
        "max_points is 5,000,000": lambda n: in_ros(good, width=5_000_001 + n),
    }
    for n in range(3):
        for make in faults.values():
            serves.points.publish(make(n))
            probe.idle(0.1)
    serves()
    lines = errors(capfd)
    assert [sum(cause in line for line in lines) for cause in faults] == [1, 1, 1]
    assert probe.diagnostics("pipeline")["rejected"] == "9"


def test_a_cloud_over_the_limit_is_refused_before_anything_is_allocated(small_scan):
    serialised = serialised_cloud(small_scan, PointCloud2().header)
    tracemalloc.start()
    with pytest.raises(ValueError, match="max_points"):
        deserialised_cloud(serialised, len(small_scan) - 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(serialised) / 10
    assert len(deserialised_cloud(serialised, len(small_scan))[0]) == len(small_scan)


def test_the_layout_and_the_frame_may_change(probe, serves, pipeline, small_scan):
    columns = columns_of(small_scan.xyz, intensity=small_scan.intensity)
    for layout, order in (DRIVERS["ouster"][:2], ">"), (DRIVERS["velodyne"][:2], "<"):
        serves.heard.clear()
        serves.points.publish(in_ros(message(columns, *layout, order=order)))
        (answer,) = probe.until(lambda: serves.heard)
        np.testing.assert_array_equal(decode(answer).label, pipeline(small_scan).label)
    serves.points.publish(in_ros(message(columns, 12, XYZ)))
    serves(frame="another")


@pytest.mark.parametrize("error", [RuntimeError, MemoryError])
def test_an_exception_inside_a_model(probe, serves, small_scan, monkeypatch, capfd, error):
    def fail(*_):
        raise error("the model broke")

    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "_segment", fail)
        probe.send(serves.points, small_scan)
        probe.says("pipeline", "the model broke")
    serves()
    (line,) = errors(capfd)
    assert "the model broke" in line


def test_a_flood_of_clouds(probe, serves, scan):
    for _ in range(50):
        probe.send(serves.points, scan)
        probe.idle(0.005)
    serves()
    report = probe.diagnostics("pipeline")
    assert int(report["dropped"]) > 0 == int(report["rejected"])
    assert int(report["published"]) + int(report["dropped"]) == int(report["received"])


def test_a_subscriber_that_stalls_and_is_killed(probe, serves, scan):
    command = [sys.executable, "-c", SUBSCRIBER, f"{probe.namespace}/labelled"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as consumer:
        try:
            os.set_blocking(consumer.stdout.fileno(), False)
            probe.until(lambda: serves() or consumer.stdout.read())
            consumer.send_signal(signal.SIGSTOP)
            # More than the publisher's history and the shared memory can hold.
            for _ in range(10):
                probe.served(serves.points, serves.heard, scan)
        finally:
            consumer.kill()
    for _ in range(10):
        serves()


def test_invalid_transitions(probe, serves):
    for transition in "configure", "activate", "cleanup", "create", "unconfigured_shutdown":
        assert not probe.change("pipeline", transition)
    serves()


def test_deactivation_in_mid_frame(probe, serves, small_scan, monkeypatch):
    busy, segment = threading.Event(), Segmenter._segment

    def slowly(*arguments):
        busy.set()
        threading.Event().wait(0.3)
        return segment(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "_segment", slowly)
        probe.send(serves.points, small_scan)
        probe.until(busy.is_set)
        assert probe.change("pipeline", "deactivate")
        busy.clear()
        probe.send(serves.points, small_scan)
        probe.idle(0.5)
        assert not busy.is_set()
    assert probe.change("pipeline", "activate")
    probe.connected(serves.points)
    serves()


def test_twenty_lifecycle_rounds_leak_nothing(probe, small_scan):
    command = [sys.executable, "-m", "pc_perception", "node", "pipeline", "--ros-args"]
    command += ["-r", f"__ns:={probe.namespace}", "-p", "input_topic:=points"]
    points, heard, used = probe.publisher(), probe.listen("labelled"), []
    with subprocess.Popen([*command, "-p", "autostart:=false"]) as node:
        try:
            for _ in range(22):
                assert probe.change("pipeline", "configure") and probe.change(
                    "pipeline", "activate"
                )
                heard.clear()
                while not heard:
                    probe.send(points, small_scan)
                    probe.idle(0.1)
                assert probe.change("pipeline", "deactivate") and probe.change(
                    "pipeline", "cleanup"
                )
                lines = Path(f"/proc/{node.pid}/status").read_text().splitlines()
                status = {line.split()[0]: line.split()[1:] for line in lines}
                used.append([int(status[key][0]) for key in ("RssAnon:", "Threads:")])
        finally:
            node.terminate()
    (memory, threads), (memory_after, threads_after) = used[1], np.min(used[-2:], axis=0)
    assert memory_after < 1.02 * memory
    assert threads_after <= threads
