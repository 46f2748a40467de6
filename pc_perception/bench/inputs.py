"""The clouds that the benchmark times, from 2,000 points to 1.2 million."""

from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pc_perception.bench.settings import BenchSettings
from pc_perception.cloud import Cloud, concatenate
from pc_perception.io import kitti
from pc_perception.io.drives import find_drive
from pc_perception.io.files import read_cloud
from pc_perception.training.simulator.lidar import Lidar, simulated_drive
from pc_perception.training.simulator.street import make_street

FEWEST_POINTS = 2000
# A street, shrunk until its cars are furniture, through a Kinect's field of view.
CAMERA = Lidar(beams=480, columns=3972, view=58, top=12, bottom=-33, height=5, max_range=1000)
SHRINKING = 0.2


class Inputs(NamedTuple):
    drive: list[Cloud]
    by_sensor: dict[str, dict[str, list[Cloud]]]
    """For each preset, clouds of each size, smallest first. "frame" is what the sensor gives."""


def make_inputs(drive: Path | None, depth: Path | None, settings: BenchSettings) -> Inputs:
    if drive:
        scans = [read_cloud(scan.path) for scan in find_drive(drive)[: settings.frames]]
        sparse = [scan[kitti.rings(scan) % 4 == 0] for scan in scans]
    else:
        scans = [Cloud(scan.xyz, scan.intensity) for scan in simulated_drive(settings.frames, 0)]
        sparse = [_simulated(Lidar(beams=16))]
    frame = read_cloud(depth) if depth else _simulated_frame()
    moved = (replace(frame, xyz=frame.xyz + np.float32(0.002 * step)) for step in range(4))
    by_sensor = {
        "lidar": {
            "thinned": [_thinned(scan) for scan in scans],
            "16 beams": sparse,
            "frame": scans,
            "10 frames": [concatenate(repeated(scans, 10))],
        },
        "depth": {
            "thinned": [_thinned(frame)],
            "frame": [frame],
            "4 frames": [concatenate(list(moved))],
        },
    }
    for sizes in by_sensor.values():
        for size in [size for size in sizes if len(sizes[size][0]) > settings.most_points]:
            del sizes[size]
    return Inputs(scans, by_sensor)


def repeated(clouds: list[Cloud], count: int) -> list[Cloud]:
    return list(islice(cycle(clouds), count))


def _thinned(cloud: Cloud) -> Cloud:
    cloud = cloud.returns()
    return cloud[np.linspace(0, len(cloud) - 1, FEWEST_POINTS).astype(int)]


def _simulated(lidar: Lidar) -> Cloud:
    rng = np.random.default_rng(0)
    scan, _ = lidar.scan(make_street(rng, length=160), rng)
    return Cloud(scan.xyz, scan.intensity)


def _simulated_frame() -> Cloud:
    """640 × 480 points, with NaN for the sky."""
    xyz = np.full((640 * 480, 3), np.nan)
    seen = _simulated(CAMERA).xyz[: len(xyz)]
    xyz[: len(seen)] = SHRINKING * seen
    return Cloud(xyz)
