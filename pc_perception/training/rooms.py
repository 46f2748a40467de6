"""Rooms to train on: whole, or as a noisy depth camera would see them from one place."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pc_perception.classes import ROOM_CLASSES, ROOM_LABEL
from pc_perception.cloud import Cloud, concatenate
from pc_perception.io import s3dis
from pc_perception.training import augment
from pc_perception.training.disk_cache import DiskCache
from pc_perception.training.fixtures import Fixtures
from pc_perception.training.simulator.camera import single_view
from pc_perception.training.streets import draw_path

SINGLE_VIEW_SHARE = 0.45
ROOMS_SEARCHED_FOR_FIXTURES = 100
FURNITURE = [ROOM_LABEL[name] for name in ("table", "chair", "sofa")]


class Rooms:
    classes, indoors, use_colour = ROOM_CLASSES, True, True

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [
            [room for room in s3dis.find_rooms(folder) if not s3dis.is_validation(room)]
            for folder in folders
        ]
        if not all(self.folders):
            raise FileNotFoundError("each folder needs Area_*/*/Annotations outside Area_5")
        paths = [path for paths in self.folders for path in paths]
        searched = paths[:: 1 + len(paths) // ROOMS_SEARCHED_FOR_FIXTURES]
        self.read = DiskCache(_prepare)
        self.fixtures = Fixtures(map(self.read, searched))

    def draw(self, rng: np.random.Generator) -> Cloud:
        is_view = rng.random() < SINGLE_VIEW_SHARE
        # Through a camera's noise, many fixtures would teach it to see one on every wall.
        fixtures = int(rng.integers(4)) * (not is_view or rng.random() < 0.3)
        room = self.fixtures.added_to(self._draw_room(rng), fixtures, rng)
        for axis in np.flatnonzero(rng.random(2) < (0.5 if is_view else 0.2)).tolist():
            room = _unfolded(room, axis, rng)
        room = augment.turned_anyhow(_resized(room, rng), rng)
        if rng.random() < 0.3:
            other = augment.turned_anyhow(self._draw_room(rng), rng)
            assert other.label is not None
            room = augment.joined([room, other[np.isin(other.label, FURNITURE)]])
        room = augment.warped(room, rng, 4, (0.015, 0.015, 0.004))
        view = single_view(room, rng) if is_view else None
        if view is not None and len(view) > 3000:
            # With no floor in sight, the ground fit settles on something higher.
            lowest = max(float(view.xyz[:, 2].min()), 0) * rng.integers(2)
            view.xyz[:, 2] -= lowest
            cloud = augment.distorted(augment.turned_anyhow(view, rng), rng, (0.1, 0.1, 0.03))
        else:
            away = float(rng.choice([1, 15]))
            cloud = augment.distorted(room, rng, shift=(away, away, 0.03))
        return augment.other_colour(cloud, rng)

    def _draw_room(self, rng: np.random.Generator) -> Cloud:
        room = augment.cropped(self.read(draw_path(self.folders, rng)), rng)
        return replace(room, xyz=room.xyz - np.append(room.xyz[:, :2].mean(axis=0), 0))


def _prepare(path: Path) -> Cloud:
    """Centred, with the floor at 0, and thinned to what the voxels can tell apart."""
    room = s3dis.read_room(path)
    room = room[np.unique(room.xyz // 0.02 @ [2.0**32, 2.0**16, 1], return_index=True)[1]]
    centre = *room.xyz[:, :2].mean(axis=0), np.quantile(room.xyz[:, 2], 0.03)
    return replace(room, xyz=room.xyz - centre)


def _resized(room: Cloud, rng: np.random.Generator) -> Cloud:
    """Each stretch of each wall is longer or shorter, and the ceiling at another height."""
    xyz = room.xyz.copy()
    knots = np.linspace(-60, 60, 81) + rng.uniform(0, 1.5)
    for axis in (0, 1):
        moved = np.cumsum(1.5 * rng.uniform(0.8, 1.35, len(knots)))
        xyz[:, axis] = np.interp(xyz[:, axis], knots, moved) - np.interp(0, knots, moved)
    xyz[:, 2] += np.maximum(xyz[:, 2] - 1.9, 0) * rng.uniform(-0.25, 0.7)
    return replace(room, xyz=xyz)


def _unfolded(room: Cloud, axis: int, rng: np.random.Generator) -> Cloud:
    """A larger room: most of this one, and its image in a mirror that replaces the rest."""
    assert room.instance is not None
    along = room.xyz[:, axis] * rng.choice((-1, 1))
    mirror = np.quantile(along, 0.95) * rng.uniform(0.2, 0.8)
    kept, along = room[along < mirror], along[along < mirror]
    if len(kept) == 0:
        return room
    assert kept.instance is not None
    kept.xyz[:, axis] = along - mirror
    # What touches the mirror runs on into its image, and stays one object.
    is_cut = np.isin(kept.instance, kept.instance[along > mirror - 0.05])
    instance = np.where(is_cut, kept.instance, kept.instance + room.instance.max())
    image = replace(kept, xyz=kept.xyz * np.where(np.arange(3) == axis, -1, 1), instance=instance)
    return concatenate([kept, image])
