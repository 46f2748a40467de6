"""Street scans to train on: real and simulated, levelled, and never twice the same."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from pc_perception.classes import STREET_CLASSES
from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.io.files import read_cloud
from pc_perception.mounting import Mounting
from pc_perception.settings import MountingSettings
from pc_perception.training import augment
from pc_perception.training.cut_outs import GROUND, CutOuts, Scan
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street

SIMULATED_SHARE = 0.15
SCANS_SEARCHED_FOR_OBJECTS = 400


def training_scans(folder: Path, labelled: bool) -> list[Path]:
    scans = [scan for scan in kitti.find_scans(folder, labelled) if not kitti.is_validation(scan)]
    if not scans:
        wanted = "sequences/*/velodyne/*.bin" + (" with labels/*.label" if labelled else "")
        raise FileNotFoundError(f"{folder} has no {wanted} outside validation sequence 08")
    return scans


def draw_path(folders: Sequence[Sequence[Path]], rng: np.random.Generator) -> Path:
    """Each folder is drawn equally often, so that a small one is not drowned by a large one."""
    paths = folders[int(rng.integers(len(folders)))]
    return paths[int(rng.integers(len(paths)))]


@cache
def mounting_of(scan: Path) -> Mounting:
    return Mounting.estimate(read_cloud(scan), MountingSettings())


class Streets:
    classes, indoors, use_colour = STREET_CLASSES, False, False

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [training_scans(folder, labelled=True) for folder in folders]
        paths = sorted({path for paths in self.folders for path in paths})
        self.cut_outs = CutOuts(map(_read, paths[:: 1 + len(paths) // SCANS_SEARCHED_FOR_OBJECTS]))

    def draw(self, rng: np.random.Generator) -> Cloud:
        nth_ring = int(rng.choice([1, 2, 3, 4], p=[0.67, 0.14, 0.04, 0.15]))
        cloud = self._draw_scan(nth_ring, rng)
        if rng.random() < 0.6:
            cloud = augment.mixed(cloud, self._draw_scan(nth_ring, rng), rng)
        cloud = self.cut_outs.added_to(cloud, nth_ring, rng)
        if rng.random() < 0.25:
            cloud = cloud[rng.random(len(cloud)) < rng.uniform(0.4, 1)]
        if rng.random() < 0.05:
            cloud = cloud[augment.wedge(cloud, rng.uniform(1.2, np.pi))]
        cloud = augment.warped(augment.turned_anyhow(cloud, rng), rng, 40, (0.03, 0.03, 0.008))
        cloud = augment.distorted(cloud, rng, shift=(0.2, 0.2, 0.05))
        return augment.other_intensity(cloud, rng)

    def _draw_scan(self, nth_ring: int, rng: np.random.Generator) -> Cloud:
        if rng.random() < SIMULATED_SHARE:
            lidar = Lidar() if rng.random() < 0.4 else Lidar.random(rng, int(rng.choice([64, 96])))
            tilt = rng.uniform(-20, 20) * (rng.random() < 0.2)
            lidar = replace(lidar, beams=lidar.beams // nth_ring, tilt=tilt)
            cloud, _ = lidar.scan(make_street(rng), rng)
            cloud.xyz[:, 2] += lidar.height
        else:
            cloud = _read(draw_path(self.folders, rng)).with_every(nth_ring, rng)
        return augment.turned_anyhow(_with_other_kerbs(cloud, rng), rng)


def _with_other_kerbs(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """Each kind of ground, a little higher or lower."""
    assert cloud.label is not None
    rise = np.zeros((len(STREET_CLASSES), 3), np.float32)
    rise[GROUND, 2] = rng.normal(0, (0, 0.01, 0.02, 0.04))
    return replace(cloud, xyz=cloud.xyz + rise.take(cloud.label, axis=0))


def _read(path: Path) -> Scan:
    cloud, _ = kitti.read_labelled_scan(path)
    cloud = cloud.returns()
    return Scan(mounting_of(path).level(cloud), kitti.rings(cloud))
