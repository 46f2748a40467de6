"""Street scans to train on: real and simulated, levelled, and never twice the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pc_perception.classes import STREET_CLASSES, STREET_LABEL, object_labels
from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.mounting import Mounting
from pc_perception.settings import MountingSettings
from pc_perception.training import augment
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street

SIMULATED_SHARE = 0.15
SCANS_SEARCHED_FOR_OBJECTS = 400
PASTED_OBJECTS = 14
GROUND = [STREET_LABEL[name] for name in ("road", "parking", "sidewalk", "terrain")]


class Scan(NamedTuple):
    cloud: Cloud
    ring: np.ndarray

    def only(self, which: np.ndarray) -> Scan:
        return Scan(self.cloud[which], self.ring[which])

    def with_every(self, nth_ring: int, rng: np.random.Generator) -> Cloud:
        if nth_ring == 1:
            return self.cloud
        return self.cloud[self.ring % nth_ring == rng.integers(nth_ring)]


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
    return Mounting.estimate(kitti.read_scan(scan), MountingSettings())


class Streets:
    classes, indoors, use_colour = STREET_CLASSES, False, False

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [training_scans(folder, labelled=True) for folder in folders]
        self.objects = _cut_out_objects([path for paths in self.folders for path in paths])

    def draw(self, rng: np.random.Generator) -> Cloud:
        nth_ring = rng.choice([1, 2, 3, 4], p=[0.67, 0.14, 0.04, 0.15])
        cloud = self._draw_scan(nth_ring, rng)
        if rng.random() < 0.6:
            cloud = augment.mixed(cloud, self._draw_scan(nth_ring, rng), rng)
        cloud = self._with_more_objects(cloud, nth_ring, rng)
        if rng.random() < 0.25:
            cloud = cloud[rng.random(len(cloud)) < rng.uniform(0.4, 1)]
        if rng.random() < 0.05:
            cloud = cloud[augment.wedge(cloud, rng.uniform(1.2, np.pi))]
        cloud = augment.warped(augment.turned_anyhow(cloud, rng), rng, 40, (0.03, 0.03, 0.008))
        cloud = augment.distorted(cloud, rng, shift=(0.2, 0.2, 0.05))
        return augment.other_intensity(cloud, rng)

    def _draw_scan(self, nth_ring: int, rng: np.random.Generator) -> Cloud:
        if rng.random() < SIMULATED_SHARE:
            lidar = Lidar() if rng.random() < 0.4 else Lidar.random(rng, rng.choice([64, 96]))
            tilt = rng.uniform(-20, 20) * (rng.random() < 0.2)
            lidar = replace(lidar, beams=lidar.beams // nth_ring, tilt=tilt)
            cloud, _ = lidar.scan(make_street(rng), rng)
            cloud.xyz[:, 2] += lidar.height
        else:
            cloud = _read(draw_path(self.folders, rng)).with_every(nth_ring, rng)
        return augment.turned_anyhow(_with_other_kerbs(cloud, rng), rng)

    def _with_more_objects(self, cloud: Cloud, nth_ring: int, rng: np.random.Generator) -> Cloud:
        """Stand objects from other scans on the ground, as far away as their density suits."""
        assert cloud.label is not None
        spots = cloud.xyz[::16][np.isin(cloud.label[::16], GROUND)]
        distances = np.hypot(spots[:, 0], spots[:, 1])
        pasted = []
        for _ in range(PASTED_OBJECTS if self.objects else 0):
            of_class = self.objects[rng.integers(len(self.objects))]
            scan = of_class[rng.integers(len(of_class))]
            x, y, _ = scan.cloud.xyz.mean(axis=0)
            farther = rng.choice([1, 2, 3], p=[0.6, 0.3, 0.1])
            fitting = spots[np.abs(distances / (farther * np.hypot(x, y)) - 1) < 0.3]
            if len(fitting):
                seen = scan.with_every(nth_ring * farther, rng)
                seen = seen[np.arange(0, len(seen), farther)]
                centred = replace(seen, xyz=seen.xyz - (x, y, 0))
                spot = fitting[rng.integers(len(fitting))]
                pasted.append(_stood_at(spot, augment.turned(centred, -np.arctan2(y, x)), rng))
        return augment.joined([cloud, *pasted])


def _stood_at(spot: np.ndarray, thing: Cloud, rng: np.random.Generator) -> Cloud:
    """`thing` is at the origin, seen along x. It gets another size, shade and side."""
    assert thing.intensity is not None
    thing = replace(thing, intensity=thing.intensity * rng.uniform(0.6, 1.4))
    yaw = np.arctan2(spot[1], spot[0]) + rng.normal(0, 0.2)
    thing = augment.turned(thing, yaw, mirror=rng.random() < 0.5)
    return replace(thing, xyz=thing.xyz * rng.uniform(0.9, 1.1, 3) + spot)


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


def _cut_out_objects(paths: list[Path]) -> list[list[Scan]]:
    """The objects of each class, lowered to stand on z = 0."""
    by_label = defaultdict(list)
    is_object = object_labels(STREET_CLASSES)
    for path in paths[:: 1 + len(paths) // SCANS_SEARCHED_FOR_OBJECTS]:
        scan = _read(path)
        xyz, label, instance = scan.cloud.xyz, scan.cloud.label, scan.cloud.instance
        assert label is not None and instance is not None
        ground = xyz[np.isin(label, GROUND)][::4]
        ids = np.where(is_object[label] & (instance > 0), instance * len(is_object) + label, 0)
        for object_id, points in zip(*np.unique(ids, return_counts=True), strict=True):
            if object_id and points >= 30 and len(ground):
                found = scan.only(ids == object_id)
                apart = np.abs(ground[:, :2] - found.cloud.xyz[:, :2].mean(axis=0)).sum(axis=1)
                found.cloud.xyz[:, 2] -= ground[apart.argmin(), 2]
                by_label[object_id % len(is_object)].append(found)
    # A class with many examples is pasted more often, but far less than in proportion.
    return [found for found in by_label.values() for _ in range(round(len(found) ** 0.25))]
