"""What an active node does: subscribe, keep the newest frame, work in a thread, publish."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher

from pc_perception.ros.cloud_message import deserialised_cloud
from pc_perception.ros.health import Health
from pc_perception.ros.outputs import Outputs
from pc_perception.ros.source import Source
from pc_perception.ros.worker import Worker
from pc_perception.stages import Stage
from pc_perception.stopwatch import Stopwatch

GRAPH_PERIOD, DIAGNOSTICS_PERIOD, REPEATED_ERROR_PERIOD = 0.25, 1.0, 5.0


class Stream:
    def __init__(
        self, node: Node, topic: str, stage: Stage, outputs: Outputs, diagnostics: Publisher
    ) -> None:
        self._node, self._stage, self._outputs = node, stage, outputs
        self._diagnostics, self._health = diagnostics, Health()
        self._last_error, self._last_error_at = "", 0.0
        self._source = Source(node, topic, self._receive)
        self._watch_graph()
        self._publishing = ThreadPoolExecutor(1, "publishing")
        self._being_published: list[Future] = []
        self._worker = Worker(self._serve)
        # Not the node's clock: with use_sim_time that stands still until a bag plays.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timers = [
            node.create_timer(GRAPH_PERIOD, self._watch_graph, clock=clock),
            node.create_timer(DIAGNOSTICS_PERIOD, self._report, clock=clock),
        ]

    def close(self) -> None:
        for timer in self._timers:
            self._node.destroy_timer(timer)
        self._source.close()
        self._worker.stop()
        self._publishing.shutdown()

    def _receive(self, serialised: bytes) -> None:
        self._health.count("received")
        if self._worker.offer((serialised, time.perf_counter())):
            self._health.count("dropped")

    def _serve(self, frame: tuple[bytes, float]) -> None:
        serialised, received_at = frame
        timed = Stopwatch()
        with self._surviving():
            with timed("decode"):
                cloud, header = deserialised_cloud(serialised)
            result, mounting = self._stage(cloud, timed)

            def publish() -> None:
                with self._surviving():
                    with timed("publish"):
                        self._outputs.publish(serialised, result, mounting, header)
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
            self._reject(error)

    def _reject(self, error: Exception) -> None:
        self._health.count("rejected")
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        now = time.monotonic()
        is_news = cause != self._last_error or now - self._last_error_at > REPEATED_ERROR_PERIOD
        if is_news and self._node.context.ok():
            self._node.get_logger().error(f"skipped a cloud from {self._source.topic}: {cause}")
            self._last_error, self._last_error_at = cause, now

    def _watch_graph(self) -> None:
        before = self._source.problem
        self._source.refresh()
        if self._source.problem not in ("", before):
            self._node.get_logger().info(self._source.problem)

    def _report(self) -> None:
        name = self._node.get_fully_qualified_name()
        status = self._health.report(name, self._source.topic, self._source.problem)
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)
