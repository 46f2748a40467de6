"""A depth camera in a scanned room."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter, zoom
from scipy.spatial.transform import Rotation

from pc_perception.cloud import Cloud
from pc_perception.ops.transform import transformed

# Coarse, so that the thinned points of a near surface still hide what is behind it.
PIXELS = 64
# One step of a Kinect's disparity, in 1/m: 7 cm at 5 m.
DISPARITY_STEP = 1 / 350


def single_view(room: Cloud, rng: np.random.Generator) -> Cloud:
    """What a camera in a centred room sees, levelled, with the camera above the origin."""
    x, y = 0.9 * room.xyz[rng.integers(len(room)), :2]
    yaw = np.arctan2(-y, -x) + rng.normal(0, 0.6)
    axes = Rotation.from_euler("ZY", [yaw, rng.uniform(-0.15, 0.45)]).as_matrix()
    # As if the room went on behind it, so that small rooms give long views too.
    back = rng.uniform(0, 3) * (rng.random() < 0.5)
    camera = np.array([x - back * np.cos(yaw), y - back * np.sin(yaw), rng.uniform(0.5, 1.8)])
    xyz = transformed(room.xyz, axes.T, -camera @ axes)
    depth, left, up = xyz.T
    half_width = depth * rng.uniform(0.55, 1)
    inside = (depth > 0.4 + back) & (np.abs(left) < half_width) & (np.abs(up) < 0.75 * half_width)

    column, row = ((v[inside] / half_width[inside] + 1) * PIXELS / 2 for v in (left, up))
    pixel = row.astype(int), column.astype(int).clip(max=PIXELS - 1)
    nearest = np.full((PIXELS, PIXELS), np.inf, np.float32)
    np.minimum.at(nearest, pixel, depth[inside])
    visible = depth[inside] < minimum_filter(nearest, 2)[pixel] * 1.1 + 0.1

    # A camera has many pixels for each point of a thinned room.
    shown = np.repeat(np.flatnonzero(visible), rng.choice([1, 3, 5], p=[0.1, 0.5, 0.4]))
    xyz = xyz[inside][shown] + rng.normal(0, 0.012, (len(shown), 3)) * (rng.random() * 0.5, 1, 1)
    xyz *= _depth_errors(xyz[:, 0], (pixel[0][shown], pixel[1][shown]), rng)[:, None]
    return replace(room[inside][shown], xyz=transformed(xyz, axes, camera * (0, 0, 1)))


def _depth_errors(
    depth: np.ndarray, pixel: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """As factors. They arise in disparity, and neighbouring pixels share much of them."""
    bulges = zoom(rng.normal(0, rng.uniform(0, 1.3), (6, 6)), PIXELS / 6, order=1)
    ripples = rng.normal(0, rng.uniform(0.1, 1), (PIXELS, PIXELS))
    noise = (bulges + ripples)[pixel] + rng.normal(0, rng.uniform(0, 0.7), len(depth))
    step = DISPARITY_STEP * rng.uniform(0.3, 1.3)
    steps = 1 / (depth * step) + noise
    return 1 / (depth * step * np.maximum(np.rint(steps) if rng.random() < 0.7 else steps, 1))
