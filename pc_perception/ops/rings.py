"""Finds where a spinning sensor is from the rings in a small sample of its cloud."""

import numpy as np

SENSOR_HEIGHTS = np.arange(0, 3, 0.025)
LONG_STEP, CLEAR_PEAK = 128, 0.15


def bunching(xyz: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """How sharply the points fall into rings, seen from each of these places on the z axis."""
    if len(xyz) < 4 * LONG_STEP:
        return np.zeros(len(heights))
    distance = np.hypot(xyz[:, 0], xyz[:, 1]) + 1e-6
    slopes = np.sort(((xyz[:, 2] - heights[:, None]) / distance).astype(np.float32))
    # Short steps between slopes against long ones, so that a narrow view as such earns nothing.
    short, long = (np.log(slopes[:, n::4] - slopes[:, :-n:4] + 1e-5) for n in (4, LONG_STEP))
    return long.mean(axis=1) - short.mean(axis=1)


def find_sensor(xyz: np.ndarray) -> float:
    """The height on the z axis from which the points bunch into rings; 0 if none clearly does."""
    scores = bunching(xyz, SENSOR_HEIGHTS)
    is_clear = scores.max() - np.median(scores) > CLEAR_PEAK
    return float(SENSOR_HEIGHTS[scores.argmax()]) if is_clear else 0.0
