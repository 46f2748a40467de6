"""Rooms to train on: whole, or as a noisy depth camera would see them from one place."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import minimum_filter, zoom
from scipy.spatial.transform import Rotation

from pc_perception.classes import ROOM_CLASSES, ROOM_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io import s3dis
from pc_perception.ops.transform import transformed
from pc_perception.training import augment
from pc_perception.training.disk_cache import DiskCache
from pc_perception.training.fixtures import Fixtures
from pc_perception.training.streets import draw_path

SINGLE_VIEW_SHARE = 0.35
ROOMS_SEARCHED_FOR_FIXTURES = 100
FURNITURE = [ROOM_LABEL[name] for name in ("table", "chair", "sofa")]
# Coarse, so that the thinned points of a near surface still hide what is behind it.
PIXELS = 64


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
        room = self.fixtures.added_to(self._draw_room(rng), int(rng.integers(4)), rng)
        room = augment.turned_anyhow(_resized(room, rng), rng)
        if rng.random() < 0.3:
            other = augment.turned_anyhow(self._draw_room(rng), rng)
            assert other.label is not None
            room = augment.joined([room, other[np.isin(other.label, FURNITURE)]])
        room = augment.warped(room, rng, 4, (0.015, 0.015, 0.004))
        view = _single_view(room, rng) if rng.random() < SINGLE_VIEW_SHARE else None
        if view is not None and len(view) > 3000:
            # With no floor in sight, the ground fit settles on something higher.
            lowest = max(float(view.xyz[:, 2].min()), 0) * rng.integers(2)
            view.xyz[:, 2] -= lowest
            cloud = augment.distorted(augment.turned_anyhow(view, rng), rng, (0.1, 0.1, 0.03))
        else:
            away = rng.choice([1, 15])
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


def _single_view(room: Cloud, rng: np.random.Generator) -> Cloud:
    """What a camera somewhere in the room sees, levelled, with the camera above the origin."""
    x, y = 0.9 * room.xyz[rng.integers(len(room)), :2]
    camera = np.array([x, y, rng.uniform(0.5, 1.8)])
    yaw = np.arctan2(-y, -x) + rng.normal(0, 0.6)
    axes = Rotation.from_euler("ZY", [yaw, rng.uniform(-0.15, 0.55)]).as_matrix()
    depth, left, up = transformed(room.xyz, axes.T, -camera @ axes).T
    half_width = depth * rng.uniform(0.55, 1)
    inside = (depth > 0.4) & (np.abs(left) < half_width) & (np.abs(up) < 0.75 * half_width)

    depth = depth[inside]
    column, row = ((v[inside] / half_width[inside] + 1) * PIXELS / 2 for v in (left, up))
    pixel = row.astype(int), column.astype(int).clip(max=PIXELS - 1)
    nearest = np.full((PIXELS, PIXELS), np.inf, np.float32)
    np.minimum.at(nearest, pixel, depth)
    visible = depth < minimum_filter(nearest, 2)[pixel] * 1.1 + 0.1

    # A camera has many pixels for each point of a thinned room.
    shown = np.repeat(np.flatnonzero(visible), rng.choice([1, 4, 4]))
    seen = room[inside][shown]
    rays = seen.xyz - camera + rng.normal(0, rng.uniform(0.002, 0.012), (len(seen), 3))
    # Stereo error grows with the square of depth, and neighbouring pixels share much of it.
    shared = rng.normal(size=nearest.shape) + 2 * zoom(rng.normal(size=(8, 8)), PIXELS / 8, order=1)
    error = (shared[pixel] * depth)[shown] + rng.normal(0, depth[shown])
    stretch = 1 + error * rng.uniform(0, 0.0035)
    return replace(seen, xyz=rays * stretch[:, None] + (0, 0, camera[2]))
