"""What the benchmark runs, and what it can be told."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pc_perception.settings import DeviceSettings, setting

PARTS = "peers", "kernels", "api", "command", "live"


class Case(NamedTuple):
    stage: str
    sensor: str
    settings: dict[str, Any]


CASES = {
    "lidar": Case("pipeline", "lidar", {}),
    "depth": Case("pipeline", "depth", {}),
    "pugan-scan": Case("upsample", "lidar", {"ratio": 4}),
    "pugan-object": Case("upsample", "lidar", {"ratio": 4, "upsampler": "pugan-object"}),
    "jsnet-lidar": Case("segment", "lidar", {}),
    "jsnet-indoor": Case("segment", "depth", {}),
    "jsis3d-lidar": Case("segment", "lidar", {"model": "jsis3d-lidar"}),
    "jsis3d-indoor": Case("segment", "depth", {"model": "jsis3d-indoor"}),
}


@dataclass(frozen=True)
class BenchSettings(DeviceSettings):
    frames: int = setting(80, "Scans of the drive to use.", (1, 1000))
    seconds: float = setting(3.0, "About how long each measurement repeats.", (0, 3600))
    most_points: int = setting(1_300_000, "Larger clouds are left out.", (2000, 10_000_000))
    rate: float = setting(10.0, "Clouds per second that the two presets get live.", (1, 100))

    def of(self, case: str) -> dict[str, Any]:
        """What overrides that case's preset."""
        threads = {"threads": self.threads} if self.threads else {}
        return CASES[case].settings | {"device": self.device} | threads
