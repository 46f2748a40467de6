"""Decides which track each sighted object continues. Costs are negative log likelihoods."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from pc_perception.segmentation.tracking.tracks import Motion, noise

CANDIDATES = 6
NEW_TRACK_COST = 10.0
# For each unit of log point count, for another class, for each metre of height and second unseen.
COUNT_COST, CLASS_COST, HEIGHT_COST, UNSEEN_COST = 3.0, 1.5, 2.0, 2.0
# In variances.
FARTHEST_MISS = 25.0
# When an object splits, its larger part should keep the id.
SIZE_PRIORITY = 0.6
# In metres: the fit first lets far pairs pull, then only near ones.
REACHES = np.repeat([2.0, 1.0, 0.5, 0.25], 3)
# The guess of no motion counts as this many objects, so many metres away.
STILLNESS, STILLNESS_RANGE = 0.25, 10.0


def matched(tracks: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the tracks that were seen again, and those of their objects."""
    if not (len(tracks) and len(objects)):
        return np.zeros(0, int), np.zeros(0, int)
    nearest = _nearest(tracks, objects)
    near, seen = tracks[nearest], objects[:, None]
    variance = near["centre_variance"] + noise(near, seen)
    misses = np.abs(near["centre"] - seen["centre"]) ** 2 / variance
    # Student's t, whose long tails forgive a centre that jumps.
    costs = 3 * np.log1p(misses / 4) + np.log(variance) + _unlikeness(near, seen)
    gains = (NEW_TRACK_COST - costs) * np.minimum(near["count"], seen["count"]) ** SIZE_PRIORITY
    gains[~((gains > 0) & (misses < FARTHEST_MISS))] = -1
    # Each object also has a column of its own, for starting a new track. No weight may be 0.
    columns = np.column_stack([nearest, len(tracks) + np.arange(len(objects))])
    weights = 2 + np.column_stack([gains, np.zeros(len(objects))])
    starts = np.arange(len(objects) + 1) * columns.shape[1]
    graph = csr_array((weights.ravel(), *(a.astype(np.int32) for a in (columns.ravel(), starts))))
    rows, chosen = min_weight_full_bipartite_matching(graph, maximize=True)
    return chosen[chosen < len(tracks)], rows[chosen < len(tracks)]


def common_motion(tracks: np.ndarray, objects: np.ndarray) -> Motion:
    """What brings the most tracks onto objects like them. It stands in for the sensor's pose."""
    motion = Motion()
    if not (len(tracks) and len(objects)):
        return motion
    near, seen = tracks[_nearest(tracks, objects)], objects[:, None]
    likeness = np.exp(-_unlikeness(near, seen))
    source, target = near["centre"], seen["centre"]
    for reach in REACHES:
        weights = likeness / (1 + np.abs((motion(source) - target) / reach) ** 2) ** 2
        # An object with no good partner has little say.
        weights /= weights.sum(axis=1, keepdims=True) + 0.1
        total = weights.sum() + STILLNESS
        before, after = (weights * source).sum() / total, (weights * target).sum() / total
        turn = (weights * (target - after) * (source - before).conj()).sum()
        angle = np.angle(turn + STILLNESS * (STILLNESS_RANGE**2 + after * before.conj()))
        motion = Motion(angle, after - np.exp(1j * angle) * before)
    return motion


def _nearest(tracks: np.ndarray, objects: np.ndarray) -> np.ndarray:
    known, seen = (each["centre"].copy().view(float).reshape(-1, 2) for each in (tracks, objects))
    return KDTree(known).query(seen, range(1, min(CANDIDATES, len(tracks)) + 1))[1]


def _unlikeness(tracks: np.ndarray, objects: np.ndarray) -> np.ndarray:
    return (
        COUNT_COST * np.abs(np.log(tracks["count"] / objects["count"]))
        + CLASS_COST * (tracks["label"] != objects["label"])
        + HEIGHT_COST * np.abs(tracks["height"] - objects["height"])
        + UNSEEN_COST * tracks["unseen_for"]
    )
