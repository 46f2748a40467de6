"""Plays clouds to a pipeline node in another process, and watches what comes back."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2

from pc_perception.cloud import Cloud
from pc_perception.io.pointcloud2 import decode
from pc_perception.ros.player import play
from pc_perception.ros.settings import PlaySettings

PATIENCE = 300.0
QUIET_MEANS_DONE = 3.0


class RoundTrip(NamedTuple):
    arrivals: list[float]
    latencies: list[float]
    last: Cloud


def round_trip(clouds: Sequence[Cloud], rate: float) -> RoundTrip:
    # A namespace of its own keeps it apart from anything else that is running.
    namespace = f"/pc_perception_demo_{os.getpid()}"
    node = rclpy.create_node("demo", namespace=namespace)
    arrivals, latencies = [], []
    newest: list[PointCloud2] = []

    def receive(message: PointCloud2) -> None:
        arrivals.append(time.monotonic())
        age = node.get_clock().now() - Time.from_msg(message.header.stamp)
        latencies.append(age.nanoseconds / 1e9)
        newest[:] = [message]

    node.create_subscription(PointCloud2, "labelled", receive, 5)
    command = [sys.executable, "-m", "pc_perception", "node", "pipeline", "--ros-args"]
    command += ["-r", f"__ns:={namespace}", "-p", "input_topic:=points", "-p", "autostart:=false"]
    with subprocess.Popen(command) as pipeline:
        try:
            _activate(node, pipeline)
            timed = [(1 / rate, cloud) for cloud in clouds]
            arguments = timed, PlaySettings(topic=f"{namespace}/points")
            player = threading.Thread(target=play, args=arguments, daemon=True)
            player.start()
            _spin_until(node, pipeline, lambda: not player.is_alive())
            _spin_until(node, pipeline, lambda: len(arrivals) == len(clouds), QUIET_MEANS_DONE)
        finally:
            pipeline.terminate()
    if not newest:
        raise TimeoutError("no labelled cloud came back")
    return RoundTrip(arrivals, latencies, decode(newest[0]))


def _activate(node: Node, pipeline: subprocess.Popen) -> None:
    client = node.create_client(ChangeState, "pipeline/change_state")
    _spin_until(node, pipeline, client.service_is_ready)
    for label in "configure", "activate":
        answer = client.call_async(ChangeState.Request(transition=Transition(label=label)))
        if not (_spin_until(node, pipeline, answer.done) and answer.result().success):
            raise ChildProcessError(f"the pipeline node did not {label}; its log is above")


def _spin_until(
    node: Node, pipeline: subprocess.Popen, done: Callable[[], bool], seconds: float = PATIENCE
) -> bool:
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        if pipeline.poll() is not None:
            raise ChildProcessError("the pipeline node stopped; its log is above")
        rclpy.spin_once(node, timeout_sec=0.1)
    return done()
