"""Counts what a node does, for `/diagnostics`."""

import threading
import time
from collections import defaultdict

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from pc_perception.mounting import Mounting


class Health:
    """Frame counts run from activation. Rates and times cover the span since the last report."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = dict.fromkeys(("received", "published", "dropped", "rejected"), 0)
        self._reported_counts, self._reported_at = dict(self._counts), time.monotonic()
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._mounting: dict[str, str] = {}
        self._last_rejection = ""

    def count(self, outcome: str) -> None:
        with self._lock:
            self._counts[outcome] += 1

    def rejected(self, cause: str) -> None:
        self._last_rejection = cause
        self.count("rejected")

    def published(self, seconds: dict[str, float], mounting: Mounting) -> None:
        with self._lock:
            self._counts["published"] += 1
            for stage, taken in seconds.items():
                self._seconds[stage].append(taken)
            self._mounting = {
                "up": " ".join(f"{value:.3f}" for value in mounting.up),
                "sensor_origin": " ".join(f"{value:.2f}" for value in mounting.sensor_origin),
                "sensor_height": f"{mounting.sensor_height:.2f}",
                "intensity_scale": f"{mounting.intensity_scale:.3g}",
            }

    def report(self, name: str, topic: str, problem: str) -> DiagnosticStatus:
        now = time.monotonic()
        with self._lock:
            counts, seconds, self._seconds = dict(self._counts), self._seconds, defaultdict(list)
        new = {outcome: count - self._reported_counts[outcome] for outcome, count in counts.items()}
        values = {
            "input_topic": topic,
            "rate_hz": f"{new['published'] / (now - self._reported_at):.1f}",
            **{outcome: str(count) for outcome, count in counts.items()},
            **{f"{stage}_ms": f"{1000 * np.mean(taken):.1f}" for stage, taken in seconds.items()},
            **self._mounting,
        }
        self._reported_counts, self._reported_at = counts, now

        if new["rejected"]:
            problem = f"skipped a cloud: {self._last_rejection}"
        elif new["dropped"] and not problem:
            problem = "slower than the input; skipping to the newest frame"
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
            name=name,
            message=problem or "running",
            hardware_id=topic,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
