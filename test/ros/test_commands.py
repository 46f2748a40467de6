"""The programs that users run, each in a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from made_bags import write_ros1_bag
from matplotlib.image import imread

from pc_perception.cloud import Cloud, concatenate
from pc_perception.io.drives import find_drive
from pc_perception.io.files import read_cloud

PROGRAM = [sys.executable, "-m", "pc_perception"]


@pytest.fixture
def run(probe, tmp_path):
    """Starts a program, by default one that colcon installed, in the probe's namespace."""
    processes = []

    def start(executable, *arguments, ros=(), **options):
        path = Path(get_package_prefix("pc_perception"), "lib", "pc_perception", executable)
        if executable != "pc-perception":
            arguments = *arguments, "--ros-args", "-r", f"__ns:={probe.namespace}", *ros
        processes.append(subprocess.Popen([path, *arguments], cwd=tmp_path, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        process.wait(60)


def test_a_real_drive_comes_out_dense_and_labelled(probe, run, data, tmp_path):
    for path, _ in find_drive(data / "kitti-raw")[::4]:
        (tmp_path / path.name).symlink_to(path)
    sizes = [len(read_cloud(path)) for path, _ in find_drive(tmp_path)]
    heard = probe.listen("labelled")
    run("pipeline")
    # Slow enough for a loaded machine: this checks delivery, not speed.
    player = run("pc-perception", "play", tmp_path, "--rate=2")
    widths = []

    def collect():
        widths.extend(message.width for message in heard)
        heard.clear()
        return len(widths) == len(sizes)

    probe.until(collect, seconds=180)
    assert (np.array(widths) >= 2 * np.array(sizes)).all()
    assert player.wait(30) == 0


def test_play_publishes_an_odometry_sequence_in_order(probe, run, tmp_path):
    (tmp_path / "velodyne").mkdir()
    for number in range(3):
        np.ones((number + 1, 4), np.float32).tofile(tmp_path / f"velodyne/{number:06}.bin")
    heard = probe.listen("/scans")
    player = run("pc-perception", "play", tmp_path, "--topic=/scans", "--frame=lidar", "--loop")
    probe.until(lambda: len(heard) >= 4)
    assert [message.width for message in heard[:4]] == [1, 2, 3, 1]
    assert heard[0].header.frame_id == "lidar"
    player.terminate()
    assert player.wait(30) == 0


def test_play_publishes_a_bag_on_its_own_clock_and_skips_a_bad_cloud(probe, run, tmp_path):
    clouds = [Cloud(np.ones((size, 3)), np.ones(size)) for size in (1, 2, 3)]
    write_ros1_bag(tmp_path / "kitti.bag", clouds, damaged=1)
    heard, started = probe.listen("/points"), probe.node.get_clock().now().nanoseconds / 1e9
    player = run("pc-perception", "play", tmp_path / "kitti.bag")
    probe.until(lambda: len(heard) == 2)
    assert [(each.width, each.header.frame_id) for each in heard] == [(1, "velo"), (3, "velo")]
    assert heard[0].header.stamp.sec >= int(started)
    assert player.wait(30) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_node_exits_cleanly_without_waiting_for_a_long_frame(probe, run, scan, number):
    options = ["-p", "input_topic:=points", "-p", "method:=jsis3d"]
    node, heard = run("segment", ros=options, stderr=subprocess.PIPE), probe.listen("labelled")
    town = concatenate([Cloud(scan.xyz - (0, 60 * row, 0)) for row in range(-3, 4)])
    probe.send(probe.connected(probe.publisher()), town)
    probe.idle(0.5)
    node.send_signal(number)
    node.send_signal(number)
    assert b"Traceback" not in node.communicate(timeout=30)[1]
    assert node.returncode == 0
    probe.idle(0.2)
    assert not heard


def test_a_node_that_is_started_with_a_bad_value_says_why_and_stops(run):
    node = run("upsample", ros=["-p", "ratio:=99"], stderr=subprocess.PIPE, text=True)
    (line,) = node.communicate(timeout=60)[1].splitlines()
    assert "ratio" in line and "16" in line
    assert node.returncode == 1


def test_rviz_opens_in_the_frame_of_the_clouds(probe, run, small_scan, tmp_path):
    (tmp_path / "rviz2").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "rviz2").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    opener = run("open_rviz", env=environment, stdout=subprocess.PIPE, text=True)
    probe.send(probe.connected(probe.publisher("measured")), small_scan)
    arguments = opener.communicate(timeout=30)[0]
    assert "pc_perception.rviz -f sensor" in arguments
    assert f"/pc_perception/labelled:={probe.namespace}/labelled" in arguments


def test_the_demo_prints_a_rate_and_draws_the_street(tmp_path):
    command = [*PROGRAM, "demo", "--frames=4", "--rate=2"]
    assert "Rate: " in subprocess.check_output(command, cwd=tmp_path, text=True)
    red, green, blue, _ = imread(tmp_path / "demo.png").T
    is_road = (red > 0.9) & (green < 0.3) & (blue > 0.9)
    before, after = np.split(is_road, 2, axis=1)
    assert after.mean() > 0.04 and not before.any()


def test_a_signal_may_shut_ros_down_just_before_the_program_does():
    # The raw call is what `try_shutdown` comes to if its check passed a moment too early.
    script = """
import rclpy
from pc_perception.ros.context import ros_running
with ros_running():
    rclpy.try_shutdown = rclpy.get_default_context().handle.shutdown
    rclpy.try_shutdown()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
