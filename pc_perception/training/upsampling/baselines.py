"""Upsamplers that need no weights, which `evaluate` reports beside a model."""

from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from pc_perception.ops.sampling import farthest_points
from pc_perception.ops.transform import azimuth

# Two rings are joined where they have points this close in azimuth, and this alike in range.
SAME_COLUMN, DEPTH_JUMP = np.radians(0.5), 1.3


def between_rings(xyz: np.ndarray, ring: np.ndarray, ratio: int) -> np.ndarray:
    """New points, linear in inverse range between each ring and the next. It is told the rings."""
    parts = [np.empty((0, 3))]
    for this, following in pairwise(np.unique(ring)):
        start, end = xyz[ring == this], xyz[ring == following]
        aside, partner = KDTree(azimuth(end)[:, None]).query(azimuth(start)[:, None])
        ends = np.stack([start, end[partner]])
        distance = np.linalg.norm(ends, axis=2, keepdims=True)
        joined = (aside < SAME_COLUMN) & (distance.max(0) < DEPTH_JUMP * distance.min(0))[:, 0]
        scaled = np.concatenate([ends, np.ones_like(distance)], axis=2) / distance
        between = np.linspace(scaled[0, joined], scaled[1, joined], ratio + 1)[1:-1]
        parts.extend(between[..., :3] / between[..., 3:])
    return np.concatenate(parts)


def midpoints(xyz: np.ndarray, ratio: int) -> np.ndarray:
    """Midpoints to the `2 × ratio` nearest points, itself included, thinned by farthest points."""
    near = KDTree(xyz).query(xyz, 2 * ratio)[1]
    candidates = ((xyz[:, None] + xyz[near]) / 2).reshape(-1, 3)
    return candidates[farthest_points(candidates, ratio * len(xyz))]
