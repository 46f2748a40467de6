"""Plays clouds to a node in another process, and watches what comes back."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.logging import LoggingSeverity, set_logger_level
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2

from pc_perception.cloud import Cloud
from pc_perception.io.pointcloud2 import decode
from pc_perception.ros.memory import ready_for_frames
from pc_perception.ros.player import Cue, play
from pc_perception.ros.settings import PlaySettings

PATIENCE = 600.0
QUIET_MEANS_DONE = 3.0


class Answer(NamedTuple):
    arrival: float
    latency: float
    growth: float
    """Its points for each one that was sent."""


class RoundTrip(NamedTuple):
    answers: list[Answer]
    last: Cloud
    reports: list[dict[str, str]]
    """The node's diagnostics meanwhile."""


@contextmanager
def running_node(name: str, parameters: Mapping[str, object]) -> Iterator["RunningNode"]:
    set_logger_level("player", LoggingSeverity.WARN)
    # A namespace of its own keeps it apart from anything else that is running.
    namespace = f"/pc_perception_trial_{os.getpid()}_{time.monotonic_ns()}"
    command = [sys.executable, "-m", "pc_perception", "node", name, "--ros-args"]
    command += ["-r", f"__ns:={namespace}", "--log-level", "warn"]
    for key, value in {"input_topic": "points", "autostart": False, **parameters}.items():
        command += ["-p", f"{key}:={value}"]
    probe = rclpy.create_node("probe", namespace=namespace)
    with subprocess.Popen(command) as process:
        try:
            yield RunningNode(name, process, probe)
        finally:
            process.terminate()
            # The wheels' Fast DDS can spin for ever if a node is destroyed as a peer leaves.
            process.wait()
            probe.destroy_node()


class RunningNode:
    """It is active once this is made."""

    def __init__(self, name: str, process: subprocess.Popen, probe: Node) -> None:
        self.name, self.process, self._probe = name, process, probe
        self._sizes: dict[int, int] = {}
        self._answers: list[Answer] = []
        self._reports: list[dict[str, str]] = []
        self._newest: PointCloud2 | None = None
        self._answered = threading.Event()
        output = "dense" if name == "upsample" else "labelled"
        probe.create_subscription(PointCloud2, output, self._receive, 5)
        probe.create_subscription(DiagnosticArray, "/diagnostics", self._note, 10)

        ready_for_frames()
        client = probe.create_client(ChangeState, f"{name}/change_state")
        self._spin_until(client.service_is_ready)
        for label in "configure", "activate":
            reply = client.call_async(ChangeState.Request(transition=Transition(label=label)))
            if not (self._spin_until(reply.done) and reply.result().success):
                raise ChildProcessError(f"the {name} node did not {label}; its log is above")

    def round_trip(self, clouds: Sequence[Cloud], rate: float | None) -> RoundTrip:
        """With no `rate`, each cloud waits for the answer to the one before."""
        self._answers, self._reports, self._newest = [], [], None

        def paced() -> Iterator[Cue]:
            for cloud in clouds:
                self._answered.clear()
                yield Cue(cloud, 1 / rate if rate else 0)
                if not rate and not self._answered.wait(PATIENCE):
                    return

        arguments = (
            paced(),
            PlaySettings(topic=self._probe.resolve_topic_name("points")),
            self._sent,
        )
        player = threading.Thread(target=play, args=arguments, daemon=True)
        player.start()
        self._spin_until(lambda: not player.is_alive())
        self._spin_until(lambda: len(self._answers) == len(clouds), QUIET_MEANS_DONE)
        if self._newest is None:
            raise TimeoutError("no cloud came back")
        reported = len(self._reports)
        self._spin_until(lambda: len(self._reports) > reported, QUIET_MEANS_DONE)
        return RoundTrip(self._answers, decode(self._newest), self._reports)

    def _sent(self, stamp: Time, cloud: Cloud) -> None:
        self._sizes[stamp.nanoseconds] = len(cloud)

    def _receive(self, message: PointCloud2) -> None:
        stamp = Time.from_msg(message.header.stamp).nanoseconds
        latency = (self._probe.get_clock().now().nanoseconds - stamp) / 1e9
        self._answers.append(Answer(time.monotonic(), latency, message.width / self._sizes[stamp]))
        self._newest = message
        self._answered.set()

    def _note(self, message: DiagnosticArray) -> None:
        own = (each for each in message.status if each.name.startswith(self._probe.get_namespace()))
        self._reports += [{pair.key: pair.value for pair in each.values} for each in own]

    def _spin_until(self, done: Callable[[], bool], seconds: float = PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            if self.process.poll() is not None:
                raise ChildProcessError(f"the {self.name} node stopped; its log is above")
            rclpy.spin_once(self._probe, timeout_sec=0.1)
        return done()
