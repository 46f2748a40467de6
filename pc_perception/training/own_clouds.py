"""The user's own labelled clouds to train on, levelled as the Segmenter will level them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pc_perception.classes import object_labels
from pc_perception.cloud import Cloud
from pc_perception.io.labelled_files import VALIDATION_FOLDER, LabelledFiles
from pc_perception.mounting import Mounting
from pc_perception.ops.voxels import connected_parts
from pc_perception.settings import SegmenterSettings
from pc_perception.training import augment
from pc_perception.training.disk_cache import DiskCache
from pc_perception.training.streets import draw_path

# Metres from its middle within which a room has most of its points, and a street has not.
ROOM_RADIUS = 8.0


class OwnClouds:
    def __init__(self, folders: Sequence[Path]) -> None:
        sets = [LabelledFiles(folder) for folder in folders]
        self.classes = sets[0].classes
        if any(each.classes != self.classes for each in sets):
            raise ValueError("the folders' classes.yaml files must name the same classes")
        self.folders = [each.training for each in sets]
        if not all(self.folders):
            raise FileNotFoundError(f"each folder needs files outside {VALIDATION_FOLDER}/")
        self.set_of = {path: each for each in sets for path in each.training}
        self.read = DiskCache(self._prepare)

        # Reading every file now finds a bad one before the run starts, not hours in.
        clouds = map(self.read, tqdm(self.set_of, unit="file", leave=False, disable=None))
        facts = [
            (_radius(each), each.rgb is not None, each.intensity is not None) for each in clouds
        ]
        radius, colour, intensity = np.mean(facts, axis=0)
        self.indoors = bool(radius < ROOM_RADIUS)
        # With as much of one as of the other, the network's own habit decides.
        self.use_colour = None if colour == intensity else bool(colour > intensity)

    def draw(self, rng: np.random.Generator) -> Cloud:
        cloud = augment.cropped(self.read(draw_path(self.folders, rng)), rng)
        if rng.random() < 0.25:
            cloud = cloud[rng.permutation(len(cloud))[: int(rng.uniform(0.4, 1) * len(cloud)) + 1]]
        cloud = augment.distorted(augment.turned_anyhow(cloud, rng), rng, shift=(0.2, 0.2, 0.03))
        return augment.other_colour(augment.other_intensity(cloud, rng), rng)

    def _prepare(self, path: Path) -> Cloud:
        cloud, settings = self.set_of[path].read(path), SegmenterSettings()
        mounting = Mounting.estimate(cloud, settings)
        cloud = mounting.level(cloud[mounting.is_within(cloud.xyz, settings.max_range)])
        assert cloud.label is not None
        if not cloud.label.any():
            raise ValueError(f"{path} has no labelled point within {settings.max_range:g} m of 0")
        if cloud.instance is None:
            return replace(cloud, instance=_made_up_objects(cloud, object_labels(self.classes)))
        return replace(
            cloud, instance=np.searchsorted(np.union1d(0, cloud.instance), cloud.instance)
        )


def _radius(cloud: Cloud) -> float:
    xy = cloud.xyz[:, :2]
    return float(np.quantile(np.hypot(*(xy - xy.mean(axis=0)).T), 0.9))


def _made_up_objects(cloud: Cloud, is_object: np.ndarray) -> np.ndarray:
    """Objects for a file that marks none: whatever of one class hangs together."""
    instance, size = np.zeros(len(cloud), np.int64), 0.08 if _radius(cloud) < ROOM_RADIUS else 0.3
    for label in np.flatnonzero(is_object):
        members = cloud.label == label
        instance[members] = instance.max() + 1 + connected_parts(cloud.xyz[members], size)
    return instance
