"""Gives objects ids that last from one cloud to the next."""

import math
from dataclasses import replace

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.ops.jit import kernel
from pc_perception.segmentation.tracking.matching import common_motion, matched
from pc_perception.segmentation.tracking.sightings import sighted
from pc_perception.segmentation.tracking.tracks import (
    TRACK,
    Motion,
    corrected,
    move,
    predict,
    started,
)
from pc_perception.segmentation.tracking.velocity import Snapshot, Speedometer
from pc_perception.settings import MountingSettings

# In seconds.
LONGEST_OCCLUSION, USUAL_PERIOD = 1.0, 0.1
# A marker's id is a signed 32-bit number.
LARGEST_ID = 2**31 - 1


class Tracker:
    """Call it with each labelled cloud of one sensor, in order."""

    def __init__(self, first_id: int = 1) -> None:
        self._ids_given = first_id - 1
        self.reset()

    def reset(self) -> None:
        """Forget every object. Their ids are not given again."""
        self.velocities: dict[int, np.ndarray] = {}
        """By id, for the last cloud: m/s against the fixed frame, along the cloud's axes."""
        self._tracks, self._speedometer = np.zeros(0, TRACK), Speedometer()
        self._stamp: float | None = None
        self._pose: np.ndarray | None = None
        self._motion_per_second = Motion()

    def __call__(
        self,
        cloud: Cloud,
        stamp: float | None = None,
        pose: np.ndarray | None = None,
        mounting: Mounting | None = None,
    ) -> Cloud:
        """The cloud, with lasting ids in `instance`.

        `stamp` is in seconds. `pose` is the 4×4 matrix from the cloud's frame to a fixed one.
        `velocities` needs both.
        """
        mounting = mounting or Mounting.estimate(cloud, MountingSettings())
        sightings = sighted(cloud, mounting)
        pose = None if pose is None else _checked(pose) @ mounting.to_cloud_matrix()
        self._advance(self._seconds_until(stamp), pose, sightings.objects)

        given = sightings.objects["id"].copy()
        sightings.objects["id"] = lasting = self._identify(sightings.objects)
        self.velocities = {}
        if stamp is not None and pose is not None:
            levelled = self._speedometer(Snapshot(stamp, pose, sightings))
            self.velocities = {key: value @ mounting.rotation for key, value in levelled.items()}
        return replace(cloud, instance=_renumbered(cloud.instance, given, lasting))

    def _seconds_until(self, stamp: float | None) -> float:
        if stamp is not None and not math.isfinite(stamp):
            raise ValueError(f"stamp must be a time in seconds, not {stamp}")
        seconds = 0.0 if stamp is None or self._stamp is None else stamp - self._stamp
        if seconds < 0:
            self.reset()
        self._stamp = stamp
        # Some drivers stamp every cloud alike.
        return seconds if seconds > 0 else USUAL_PERIOD

    def _advance(self, seconds: float, pose: np.ndarray | None, objects: np.ndarray) -> None:
        """Moves the tracks to where this cloud should show them."""
        predict(self._tracks, seconds)
        if pose is not None and self._pose is not None:
            to_now = np.linalg.solve(pose, self._pose)
            motion = Motion(np.arctan2(to_now[1, 0], to_now[0, 0]), complex(*to_now[:2, 3]))
            move(self._tracks, motion)
        else:
            guess = self._motion_per_second.times(seconds)
            move(self._tracks, guess)
            correction = common_motion(self._tracks, objects)
            move(self._tracks, correction)
            motion = guess.then(correction)
        # Clouds that are stamped on arrival can come in bursts, and would imply absurd speeds.
        self._motion_per_second = motion.times(1 / max(seconds, USUAL_PERIOD / 2))
        self._pose = pose

    def _identify(self, objects: np.ndarray) -> np.ndarray:
        known, seen_again = matched(self._tracks, objects)
        current = started(objects)
        current[seen_again] = corrected(self._tracks[known], objects[seen_again])
        new = np.delete(np.arange(len(objects)), seen_again)
        current["id"][new] = 1 + (self._ids_given + np.arange(len(new))) % LARGEST_ID
        self._ids_given += len(new)
        hidden = np.delete(self._tracks, known)
        self._tracks = np.concatenate([current, hidden[hidden["unseen_for"] <= LONGEST_OCCLUSION]])
        return current["id"].copy()


def _checked(pose: np.ndarray) -> np.ndarray:
    pose = np.asarray(pose, float)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise ValueError("pose must be a 4×4 matrix of finite numbers")
    return pose


@kernel
def _renumbered(instance: np.ndarray, given: np.ndarray, lasting: np.ndarray) -> np.ndarray:
    """An object with no measured point was not sighted, and gets 0."""
    result, before, after = np.empty_like(instance), 0, 0
    for point, number in enumerate(instance):
        # Neighbouring points mostly share their object.
        if number != before:
            place = np.searchsorted(given, number)
            is_known = place < len(given) and given[place] == number
            before, after = number, lasting[place] if is_known else 0
        result[point] = after
    return result
