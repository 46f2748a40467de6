"""What an active node does: subscribe, keep the newest frame, work in a thread, publish."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher

from pc_perception.ros.cloud_message import deserialised_cloud
from pc_perception.ros.frames import Frames
from pc_perception.ros.health import Health
from pc_perception.ros.live_tracker import LiveTracker
from pc_perception.ros.outputs import Outputs, Result
from pc_perception.ros.settings import TopicSettings
from pc_perception.ros.source import Source
from pc_perception.ros.throttle import Throttle
from pc_perception.ros.worker import Worker
from pc_perception.stages import Stage
from pc_perception.stopwatch import Stopwatch

GRAPH_PERIOD, DIAGNOSTICS_PERIOD = 0.25, 1.0


class Setup(NamedTuple):
    """Replaced whole when a parameter changes, so that no frame sees half of a change."""

    stage: Stage
    topics: TopicSettings
    outputs: Outputs


class Stream:
    def __init__(self, node: Node, setup: Callable[[], Setup], diagnostics: Publisher) -> None:
        self._node, self._setup, self._diagnostics = node, setup, diagnostics
        self._health, self._throttle = Health(), Throttle()
        self._source, self._frames = Source(node, self._receive), Frames(node)
        self._tracker = LiveTracker(node, self._frames)
        self._publishing = ThreadPoolExecutor(1, "publishing")
        self._being_published: list[Future] = []
        self._worker = Worker(self._serve)
        # Not the node's clock: with use_sim_time that stands still until a bag plays.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timers = [
            node.create_timer(GRAPH_PERIOD, self._watch_graph, clock=clock),
            node.create_timer(DIAGNOSTICS_PERIOD, self._report, clock=clock),
        ]
        self._watch_graph()

    def close(self, patiently: bool) -> None:
        """A program that is told to stop cannot wait for a large frame."""
        for timer in self._timers:
            self._node.destroy_timer(timer)
        self._source.close()
        self._frames.close()
        self._worker.stop(patiently)
        self._publishing.shutdown(patiently)

    def _receive(self, serialised: bytes) -> None:
        self._health.count("received")
        if self._worker.offer((serialised, time.perf_counter())):
            self._health.count("dropped")

    def _serve(self, frame: tuple[bytes, float]) -> None:
        serialised, received_at = frame
        (stage, topics, outputs), timed = self._setup(), Stopwatch()
        with self._surviving():
            with timed("decode"):
                cloud, header = deserialised_cloud(serialised, topics.max_points)
            cloud, mounting = stage(cloud, timed, self._frames.rough_up(header, topics))

            def publish() -> None:
                with self._surviving():
                    result = Result(serialised, header, cloud, mounting, {})
                    if stage.classes:
                        with timed("track"):
                            result = self._tracker(result, topics.fixed_frame)
                    with timed("publish"):
                        outputs.publish(result, topics)
                    latency = time.perf_counter() - received_at
                    self._health.published(timed.seconds | {"latency": latency}, mounting)

            # Publishing keeps only one core busy, so the next frame may start meanwhile.
            wait(self._being_published)
            self._being_published = [self._publishing.submit(publish)]

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Whatever one frame does, the next must be served."""
        try:
            yield
        except Exception as error:
            cause = _in_words(error)
            self._health.rejected(cause)
            self._log(error, f"skipped a cloud from {self._source.topic}: {cause}")

    def _log(self, error: Exception, line: str) -> None:
        if self._node.context.ok() and self._throttle.allows(error):
            self._node.get_logger().error(line)

    def _watch_graph(self) -> None:
        topics = self._setup().topics
        try:
            self._frames.refresh(topics)
            self._source.refresh(topics)
        # DDS refuses some subscriptions, and this runs in the executor, which would end.
        except Exception as error:
            self._source.problem = f"cannot subscribe: {_in_words(error)}"
            self._log(error, self._source.problem)

    def _report(self) -> None:
        name, source = self._node.get_fully_qualified_name(), self._source
        status = self._health.report(name, source.topic, source.problem or self._tracker.problem)
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def _in_words(error: Exception) -> str:
    return str(error) if isinstance(error, ValueError) else repr(error)
