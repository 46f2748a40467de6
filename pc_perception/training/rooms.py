"""Rooms to train on: whole, or as a noisy depth camera would see them from one place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.spatial.transform import Rotation

from pc_perception.classes import ROOM_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io import s3dis
from pc_perception.ops.transform import transformed
from pc_perception.training import augment
from pc_perception.training.streets import draw_path

SINGLE_VIEW_SHARE = 0.5
FURNITURE = [ROOM_LABEL[name] for name in ("table", "chair", "sofa")]
# Coarse, so that the thinned points of a near surface still hide what is behind it.
PIXELS = 64


class Rooms:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [
            [room for room in s3dis.find_rooms(folder) if not s3dis.is_validation(room)]
            for folder in folders
        ]
        if not all(self.folders):
            raise FileNotFoundError("each folder needs Area_*/*/Annotations outside Area_5")

    def draw(self, rng: np.random.Generator) -> Cloud:
        room = augment.turned_anyhow(_read(draw_path(self.folders, rng)), rng)
        if rng.random() < 0.4:
            other = augment.turned_anyhow(_read(draw_path(self.folders, rng)), rng)
            assert other.label is not None
            room = augment.joined([room, other[np.isin(other.label, FURNITURE)]])
        view = _single_view(room, rng) if rng.random() < SINGLE_VIEW_SHARE else None
        if view is not None and len(view) > 2000:
            # With no floor in sight, the ground fit settles on something higher.
            lowest = max(float(view.xyz[:, 2].min()), 0) * rng.integers(2)
            view.xyz[:, 2] -= lowest
            cloud = augment.distorted(augment.turned_anyhow(view, rng), rng, (0.1, 0.1, 0.03))
        else:
            away = rng.choice([1, 15])
            cloud = augment.distorted(room, rng, shift=(away, away, 0.03))
        return augment.other_colour(cloud, rng)


@lru_cache(maxsize=128)
def _read(path: Path) -> Cloud:
    """Centred, with the floor at 0, and thinned to what the voxels can tell apart."""
    room = s3dis.read_room(path)
    room = room[np.unique(room.xyz // 0.02 @ [2.0**32, 2.0**16, 1], return_index=True)[1]]
    centre = *room.xyz[:, :2].mean(axis=0), np.quantile(room.xyz[:, 2], 0.03)
    return replace(room, xyz=room.xyz - centre)


def _single_view(room: Cloud, rng: np.random.Generator) -> Cloud:
    """What a camera somewhere in the room sees, levelled, with the camera above the origin."""
    x, y = 0.8 * room.xyz[rng.integers(len(room)), :2]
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

    # Stereo error grows with the square of depth, and neighbouring pixels share much of it.
    error = rng.normal(size=nearest.shape)[pixel] + rng.normal(size=len(depth))
    stretch = 1 + error * depth * rng.uniform(0, 0.0025)
    seen = room[inside]
    xyz = (seen.xyz - camera) * stretch[:, None] + (0, 0, camera[2])
    return replace(seen, xyz=xyz)[visible]
