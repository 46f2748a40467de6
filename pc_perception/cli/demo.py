"""Run the pipeline node on a simulated drive, print its rate and write a picture."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.settings import Settings, setting


@dataclass(frozen=True)
class DemoSettings(Settings):
    out: str = setting("demo.png", "Where the picture goes.")
    frames: int = setting(50, "Scans to simulate.", (2, 500))
    rate: float = setting(10.0, "Scans sent per second.", (2, 100))
    seed: int = setting(0, "Picks the street.", (0, 2**31))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, DemoSettings)


def run(options: argparse.Namespace) -> None:
    from pc_perception.ros.context import ros_running  # isort: skip  (fails first without ROS)

    from pc_perception.classes import STREET_CLASSES
    from pc_perception.cloud import Cloud
    from pc_perception.ros.round_trip import running_node
    from pc_perception.training.simulator.lidar import simulated_drive
    from pc_perception.viewing.before_and_after import save_before_and_after

    settings = read_settings(options, DemoSettings)
    print(f"Simulating {settings.frames} scans of a 64-beam LiDAR.", flush=True)
    drive = simulated_drive(settings.frames, settings.seed)
    scans = [Cloud(scan.xyz, scan.intensity) for scan in drive]
    print("Starting the node. The very first start compiles for a minute.", flush=True)
    with ros_running(), running_node("pipeline", {}) as node:
        answers, after, _ = node.round_trip(scans, settings.rate)
        arrivals, latencies, _ = zip(*answers, strict=True)
        assert after.generated is not None
        before = after[~after.generated]
        rate = (len(arrivals) - 1) / max(arrivals[-1] - arrivals[0], 1e-9)
        print(f"{len(arrivals)} of {len(scans)} scans, sent at {settings.rate:g} Hz, came back.")
        print(f"Rate: {rate:.1f} Hz. Median latency: {1000 * median(latencies):.0f} ms.")
        print(f"Points: {len(before):,} in, {len(after):,} out.")
        save_before_and_after(before, after, STREET_CLASSES, Path(settings.out))
        print(f"Picture: {settings.out}")
