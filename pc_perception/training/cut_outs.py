"""Cuts people, vehicles and posts out of scans, and stands them in other streets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pc_perception.classes import STREET_CLASSES, STREET_LABEL, object_labels
from pc_perception.cloud import Cloud
from pc_perception.ops.voxels import connected_parts
from pc_perception.training import augment

PASTED = 22
LEAST_POINTS = 30
GROUND = [STREET_LABEL[name] for name in ("road", "parking", "sidewalk", "terrain")]
POSTS = [STREET_LABEL[name] for name in ("pole", "traffic-sign")]


class Scan(NamedTuple):
    cloud: Cloud
    ring: np.ndarray

    def only(self, which: np.ndarray) -> Scan:
        return Scan(self.cloud[which], self.ring[which])

    def with_every(self, nth_ring: int, rng: np.random.Generator) -> Cloud:
        if nth_ring == 1:
            return self.cloud
        return self.cloud[self.ring % nth_ring == rng.integers(nth_ring)]


class CutOuts:
    def __init__(self, scans: Iterable[Scan]) -> None:
        by_label = defaultdict(list)
        for scan in scans:
            for label, thing in _things_in(scan):
                by_label[label].append(thing)
        self.by_class = list(by_label.values())
        # Small things are the hard ones, and a class with many examples counts only a little more.
        lengths = [
            np.median([np.ptp(thing.cloud.xyz[:, :2], axis=0).max() for thing in things])
            for things in self.by_class
        ]
        odds = np.power(list(map(len, self.by_class)), 0.3) / np.maximum(lengths, 0.7) ** 0.7
        self.shares = odds / odds.sum()

    def added_to(self, cloud: Cloud, nth_ring: int, rng: np.random.Generator) -> Cloud:
        """Each stands on the ground, as far away as its density suits."""
        assert cloud.label is not None
        spots = cloud.xyz[::16][np.isin(cloud.label[::16], GROUND)]
        distances = np.hypot(spots[:, 0], spots[:, 1])
        pasted = []
        for _ in range(rng.integers(PASTED // 2, PASTED) if self.by_class else 0):
            of_class = self.by_class[rng.choice(len(self.shares), p=self.shares)]
            scan = of_class[rng.integers(len(of_class))]
            x, y, _ = scan.cloud.xyz.mean(axis=0)
            farther = int(rng.choice([1, 2, 3], p=[0.65, 0.25, 0.1]))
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
    if rng.random() < 0.25:
        # As if something in front hid its foot or its flank.
        _, across, up = thing.xyz.T
        thing = thing[up > rng.uniform(0.2, 0.9) if rng.random() < 0.6 else across > -0.05]
    assert thing.intensity is not None
    thing = replace(thing, intensity=thing.intensity * rng.uniform(0.65, 1.35))
    yaw = np.arctan2(spot[1], spot[0]) + rng.normal(0, 0.2)
    thing = augment.turned(thing, yaw, mirror=rng.random() < 0.5)
    return replace(thing, xyz=thing.xyz * rng.uniform((0.85, 0.85, 0.88), (1.25, 1.25, 1.1)) + spot)


def _things_in(scan: Scan) -> Iterator[tuple[int, Scan]]:
    """Lowered to stand on z = 0. A pole goes with its signs, and then counts as a sign."""
    xyz, label, instance = scan.cloud.xyz, scan.cloud.label, scan.cloud.instance
    assert label is not None and instance is not None
    classes, is_post = len(STREET_CLASSES), np.isin(label, POSTS)
    ids = (instance * classes + label) * (object_labels(STREET_CLASSES)[label] & (instance > 0))
    ids[is_post] = (
        ids.max() + 1 + connected_parts(xyz[is_post] * np.array([1, 1, 0], np.float32), 0.4)
    )
    ground = xyz[np.isin(label, GROUND)][::4]
    for number, points in zip(*np.unique(ids, return_counts=True), strict=True):
        if number and points >= LEAST_POINTS and len(ground):
            own = ids == number
            thing = scan.only(own)
            apart = np.abs(ground[:, :2] - thing.cloud.xyz[:, :2].mean(axis=0)).sum(axis=1)
            thing.cloud.xyz[:, 2] -= ground[apart.argmin(), 2]
            yield label[own].max(), thing
