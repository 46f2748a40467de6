"""Scans with points taken out, as many kinds of sensor would leave them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.io import kitti
from pc_perception.io.files import read_cloud
from pc_perception.ops.transform import azimuth, transformed
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street, turned_street
from pc_perception.training.streets import draw_path, mounting_of

SHARES = {"real": 0.72, "spinning": 0.14, "sweeping": 0.07, "camera": 0.07}
# The part of a real scan that makes one example.
VIEW_SHARE = 0.07
SHRUNK_SHARE = 0.07


class Thinned(NamedTuple):
    """The points are relative to the sensor."""

    kept: np.ndarray
    removed: np.ndarray
    rings_up: np.ndarray | None = None
    """For each removed point, how many rings it lies above a kept one."""


def draw_thinned(
    folders: Sequence[Sequence[Path]], ratio: int, rng: np.random.Generator
) -> Thinned:
    match rng.choice(list(SHARES), p=list(SHARES.values())):
        case "real":
            return _real(draw_path(folders, rng), ratio, rng)
        case "spinning":
            return _spinning(ratio, rng)
        case "sweeping":
            return _sweeping(rng)
    return _camera(ratio, rng)


def _real(path: Path, ratio: int, rng: np.random.Generator) -> Thinned:
    xyz, ring = _by_azimuth(path)
    start = rng.integers(int((1 - VIEW_SHARE) * len(xyz)) + 1)
    view = slice(start, start + int(VIEW_SHARE * len(xyz)))
    # Shrunk, a street stands in for the clutter of a room.
    scale = rng.uniform(0.15, 0.6) if rng.random() < SHRUNK_SHARE else 1
    mirror = np.diag([1, rng.choice([-1, 1]), 1])
    return _every_nth_ring(
        transformed(xyz[view], scale * mirror, np.zeros(3)), ring[view], ratio, rng
    )


# A scan takes 2 MB.
@lru_cache(maxsize=512)
def _by_azimuth(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The points, in the frame that the upsampler would find for them, and their rings."""
    cloud = read_cloud(path).returns()
    ring = kitti.rings(cloud)
    xyz = mounting_of(path).along_rings(cloud[ring % 4 == 0]).from_sensor(cloud.xyz)
    order = np.argsort(azimuth(xyz))
    return xyz[order], ring[order].astype(np.int16)


def _spinning(ratio: int, rng: np.random.Generator) -> Thinned:
    beams = int(rng.choice([16, 32, 64, 64, 128]))
    lidar = replace(Lidar.random(rng, ratio * beams), view=640 / beams)
    return _every_nth_ring(*_simulated(lidar, rng), ratio, rng)


def _sweeping(rng: np.random.Generator) -> Thinned:
    """Wavy lines that cross, as a Livox draws them."""
    lidar = replace(Lidar.random(rng, beams=400), columns=3600, view=12)
    xyz, row = _simulated(lidar, rng)
    column = np.degrees(azimuth(xyz)) * 10
    is_kept = np.zeros(len(xyz), bool)
    for _ in range(rng.integers(2, 5)):
        wave = rng.uniform(0, 40) * np.sin(column / rng.uniform(15, 60) + rng.uniform(0, 7))
        is_kept |= (row + rng.normal(0, 0.7) * column + wave) % rng.uniform(8, 70) < 1
    is_kept &= rng.random(len(xyz)) < rng.uniform(0.3, 1)
    return Thinned(xyz[is_kept], xyz[~is_kept])


def _camera(ratio: int, rng: np.random.Generator) -> Thinned:
    """Square pixels, of a street shrunk until its cars are furniture."""
    pixel, middle = np.exp(rng.uniform(np.log(0.1), np.log(0.8))), rng.uniform(-20, 5)
    lidar = Lidar(
        beams=ratio * 70,
        columns=int(360 / pixel),
        view=70 * pixel,
        top=middle + 35 * pixel,
        bottom=middle - 35 * pixel,
        height=rng.uniform(1, 4),
        max_range=30,
        range_noise=rng.uniform(0.002, 0.03),
    )
    xyz, row = _simulated(lidar, rng)
    return _every_nth_ring(xyz * rng.uniform(0.08, 0.5), row, ratio, rng)


def _simulated(lidar: Lidar, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    street = turned_street(make_street(rng, length=100), rng.uniform(0, 2 * np.pi))
    cloud, ring = lidar.scan(street, rng)
    # Tilted, and of another size, so that the ground is not always where KITTI has it.
    pitch = Rotation.from_euler("y", rng.normal(0, 6), degrees=True).as_matrix()
    return transformed(cloud.xyz, pitch * np.exp(rng.normal(0, 0.3)), np.zeros(3)), ring


def _every_nth_ring(
    xyz: np.ndarray, ring: np.ndarray, ratio: int, rng: np.random.Generator
) -> Thinned:
    # The lowest kept ring has a whole group under it, to show how surfaces go on below the view.
    rings_up = (rng.integers(ratio) - ring) % ratio
    is_kept = (rings_up == 0) & (ring + ratio <= ring.max(initial=0) + 1)
    return Thinned(xyz[is_kept], xyz[~is_kept], rings_up[~is_kept])
