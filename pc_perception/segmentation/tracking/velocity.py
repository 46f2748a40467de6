"""Measures velocity by sliding an object's points onto where they were a moment ago.

Its centre will not do: that of a parked car moves at over 0.5 m/s as the sensor passes it.
"""

from typing import NamedTuple

import numpy as np

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import transformed
from pc_perception.segmentation.tracking.sightings import SAMPLE_SIZE, Sightings

# In seconds. Longer is steadier, and slower to follow a change.
BASELINE = 0.55
PROBES, STEPS = 32, 6
# A point this many metres from any earlier one is half a misfit.
REACH = 0.25
# Rings climb and sink on an object as its range changes, so height counts for less.
HEIGHT_WEIGHT = 0.2
# An object stands still unless sliding it cuts the misfit to this share, less this margin.
CLEAR_SHARE, CLEAR_MARGIN = 0.8, 0.04


class Snapshot(NamedTuple):
    stamp: float
    pose: np.ndarray
    """Of the sightings' levelled frame, in the fixed one."""
    sightings: Sightings
    """With lasting ids."""


class Speedometer:
    def __init__(self) -> None:
        self._history: list[Snapshot] = []

    def __call__(self, now: Snapshot) -> dict[int, np.ndarray]:
        """Along the levelled axes, for each object that an earlier snapshot has too."""
        earlier = [each for each in self._history if each.stamp < now.stamp]
        recent = [each for each in earlier if now.stamp - each.stamp <= BASELINE] or earlier[-1:]
        self._history = [*recent, now]
        objects, samples = now.sightings
        velocities: dict[int, np.ndarray] = {}
        unknown = np.arange(len(objects))
        for then in recent:
            old_objects, old_samples = then.sightings
            ids, found, old = np.intersect1d(objects["id"][unknown], old_objects["id"], True, True)
            new, unknown = unknown[found], np.delete(unknown, found)
            to_now = np.linalg.solve(now.pose, then.pose).astype(np.float32)
            moved = transformed(
                old_samples[old].reshape(-1, 3), to_now[:3, :3].copy(), to_now[:3, 3].copy()
            )
            counts = objects["count"][new], old_objects["count"][old]
            shifts = _shifts(samples[new], moved.reshape(-1, SAMPLE_SIZE, 3), *counts)
            velocities |= zip(ids.tolist(), shifts / (now.stamp - then.stamp), strict=True)
        return velocities


@kernel
def _shifts(
    new: np.ndarray, old: np.ndarray, new_counts: np.ndarray, old_counts: np.ndarray
) -> np.ndarray:
    shifts = np.zeros((len(new), 3))
    for each in range(len(new)):
        now = new[each, :: max(SAMPLE_SIZE // new_counts[each], 1)]
        then = old[each, :: max(SAMPLE_SIZE // old_counts[each], 1)]
        # The view with fewer points is the likelier to lie wholly within the other.
        is_growing = old_counts[each] < new_counts[each]
        shift = -_slide(then, now) if is_growing else _slide(now, then)
        shifts[each, 0], shifts[each, 1] = shift.real, shift.imag
    return shifts


@kernel
def _slide(part: np.ndarray, whole: np.ndarray) -> complex:
    """How far `part` has moved from its place on `whole`."""
    probes = part[:: max(len(part) // PROBES, 1)]
    standing, _ = _misfit(probes, whole, 0j)
    if standing < CLEAR_MARGIN / CLEAR_SHARE:
        return 0j
    shift = complex(part[:, 0].mean() - whole[:, 0].mean(), part[:, 1].mean() - whole[:, 1].mean())
    for _ in range(STEPS):
        sliding, step = _misfit(probes, whole, shift)
        shift += step
    return shift if sliding < CLEAR_SHARE * standing - CLEAR_MARGIN else 0j


@kernel
def _misfit(probes: np.ndarray, whole: np.ndarray, shift: complex) -> tuple[float, complex]:
    """From 0 to 1, with the further shift that would lessen it."""
    misfit, pull, total = 0.0, 0j, 1e-9
    for probe in range(len(probes)):
        x, y, z = probes[probe, 0] - shift.real, probes[probe, 1] - shift.imag, probes[probe, 2]
        least, nearest = 1e30, 0
        for point in range(len(whole)):
            apart = (x - whole[point, 0]) ** 2 + (y - whole[point, 1]) ** 2
            apart += HEIGHT_WEIGHT * (z - whole[point, 2]) ** 2
            if apart < least:
                least, nearest = apart, point
        fit = 1 / (1 + least / REACH**2)
        misfit += 1 - fit
        pull += fit**2 * complex(x - whole[nearest, 0], y - whole[nearest, 1])
        total += fit**2
    return misfit / len(probes), pull / total
