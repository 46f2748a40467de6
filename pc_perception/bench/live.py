"""Each model in its node, between a player and a Python subscriber at DDS's defaults."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from pc_perception.bench.inputs import Inputs, repeated
from pc_perception.bench.machine import core_seconds, peak_megabytes
from pc_perception.bench.settings import CASES, BenchSettings
from pc_perception.bench.timing import Table, by_stage
from pc_perception.cloud import Cloud

if TYPE_CHECKING:
    from pc_perception.ros.round_trip import RoundTrip, RunningNode

MOST_SINGLY = 20
COLUMNS = (
    *("Case         ", "Input    ", "Sent  ", "Back   ", "Least growth", "Hz  "),
    *("First ", "Median", "95%   ", "Peak MB", "ms by stage"),
)


def report(inputs: Inputs, cases: Sequence[str], settings: BenchSettings) -> None:
    if find_spec("rclpy") is None:
        print("\nThere is no ROS here, so no topic is timed.")
        return
    from pc_perception.ros.context import ros_running
    from pc_perception.ros.round_trip import running_node

    title = "A live topic: ms from sending a cloud to hearing its answer. Sent singly, each waits."
    table, nodes = Table(title, *COLUMNS), []
    with ros_running():
        for case in cases:
            stage, sensor, _ = CASES[case]
            sizes, start = inputs.by_sensor[sensor], time.perf_counter()
            with running_node(stage, {"sensor": sensor} | settings.of(case)) as node:
                started = time.perf_counter() - start
                # First of all, as a robot would have it.
                if stage == "pipeline" and "frame" in sizes:
                    stream = repeated(sizes["frame"], settings.frames)
                    trip = node.round_trip(stream, settings.rate)
                    table.row(
                        case, "frame", f"{settings.rate:g} Hz", *_cells(node, trip, len(stream))
                    )
                for size, clouds in sizes.items():
                    table.row(case, size, "singly", *_singly(node, clouds, settings.seconds))
                nodes.append((case, started, _idle_percent(node, settings.seconds)))
    table = Table(
        "The nodes. Starting includes the wait for DDS to discover them.",
        "Case         ",
        "Active after, s",
        "Idle, % of a core",
    )
    for row in nodes:
        table.row(*row)


def _singly(node: "RunningNode", clouds: list[Cloud], seconds: float) -> tuple:
    trip = node.round_trip(clouds[:1], None)
    count = min(int(seconds / trip.answers[0].latency), MOST_SINGLY)
    if count > 1:
        trip = node.round_trip(repeated(clouds, count), None)
    return _cells(node, trip, max(count, 1))


def _cells(node: "RunningNode", trip: "RoundTrip", sent: int) -> tuple:
    arrivals, latencies, growths = np.transpose(trip.answers)
    rate = (len(arrivals) - 1) / np.ptp(arrivals) if len(arrivals) > 1 else 1 / latencies[0]
    busy = [report for report in trip.reports if "latency_ms" in report]
    names = [name for name in busy[0] if name.endswith("_ms")] if busy else []
    stages = {name[:-3]: float(np.median([float(each[name]) for each in busy])) for name in names}
    stages.pop("latency", None)
    milliseconds = 1000 * np.array([latencies[0], *np.quantile(latencies, [0.5, 0.95])])
    peak = peak_megabytes(node.process.pid)
    return f"{len(arrivals)}/{sent}", growths.min(), rate, *milliseconds, peak, by_stage(stages)


def _idle_percent(node: "RunningNode", seconds: float) -> float:
    before = core_seconds(node.process.pid)
    time.sleep(seconds := max(seconds, 1))
    return 100 * (core_seconds(node.process.pid) - before) / seconds
