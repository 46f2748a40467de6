"""One upright, oriented box for each object of a labelled cloud."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.ops.jit import kernel
from pc_perception.segmentation.members import find_members

YAW_STEPS = 45
POINTS_FOR_YAW = 96


class Box(NamedTuple):
    """In the cloud's frame. It encloses what was measured, not the object's hidden side."""

    instance: int
    label: int
    score: float
    point_count: int
    centre: list[float]
    orientation: list[float]
    """A quaternion: x, y, z, w."""
    size: list[float]
    """Length, width and height."""


def find_boxes(cloud: Cloud, mounting: Mounting) -> list[Box]:
    ids, rows, starts, counts = find_members(cloud)
    if len(ids) == 0:
        return []
    assert cloud.label is not None and cloud.confidence is not None
    centres, yaws, sizes = _fit(mounting.from_sensor(cloud.xyz.take(rows, axis=0)), starts, counts)
    turns = Rotation.from_matrix(mounting.rotation.T) * Rotation.from_euler("z", yaws[:, None])
    scores = np.add.reduceat(cloud.confidence.take(rows), starts) / counts
    poses = mounting.to_cloud_frame(centres), turns.as_quat(), sizes
    columns = ids, cloud.label[rows[starts]], scores, counts, *poses
    return list(map(Box, *(column.tolist() for column in columns)))


@kernel
def _fit(
    xyz: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centres, sizes = np.empty((2, len(starts), 3))
    yaws = np.empty(len(starts))
    for box, start in enumerate(starts):
        points = xyz[start : start + counts[box]]
        yaw = _best_yaw(points[:: 1 + len(points) // POINTS_FOR_YAW])
        cos, sin = np.cos(yaw), np.sin(yaw)
        back, front = _extent(points, cos, sin)
        right, left = _extent(points, -sin, cos)
        bottom, top = np.float64(points[:, 2].min()), np.float64(points[:, 2].max())
        along, across = (back + front) / 2, (right + left) / 2
        centres[box] = cos * along - sin * across, sin * along + cos * across, (bottom + top) / 2
        length, width = front - back, left - right
        yaws[box] = yaw if length >= width else yaw - np.pi / 2
        sizes[box] = max(length, width), min(length, width), top - bottom
    return centres, yaws, sizes


@kernel
def _best_yaw(points: np.ndarray) -> float:
    """The yaw whose box has the points nearest its sides. Least area fails on a car's L shape."""
    best, best_cost = 0.0, 1e30
    for step in range(YAW_STEPS):
        yaw = step * np.pi / 2 / YAW_STEPS
        cos, sin = np.cos(yaw), np.sin(yaw)
        back, front = _extent(points, cos, sin)
        right, left = _extent(points, -sin, cos)
        cost = 0.0
        for point in points:
            along, across = cos * point[0] + sin * point[1], cos * point[1] - sin * point[0]
            cost += min(along - back, front - along, across - right, left - across)
        if cost < best_cost:
            best, best_cost = yaw, cost
    return best


@kernel
def _extent(points: np.ndarray, x: float, y: float) -> tuple[float, float]:
    low, high = 1e30, -1e30
    for point in points:
        along = x * point[0] + y * point[1]
        low, high = min(low, along), max(high, along)
    return low, high
