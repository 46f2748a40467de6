"""Where each known object is expected next: a Kalman filter of a centre that drifts steadily.

Tracks are the rows of one array, in the levelled frame of the newest cloud.
"""

from typing import NamedTuple

import numpy as np

from pc_perception.segmentation.tracking.sightings import OBJECT

# `drift` is not the object's velocity: its centre also shifts as other sides come into view.
FILTER = "centre_variance", "covariance", "drift_variance", "unseen_for"
TRACK = np.dtype([*OBJECT.descr, ("drift", complex), *((name, float) for name in FILTER)])
# How fast a new object may be going, in m/s. Up to the second, larger things go faster.
WALKING_SPEED, DRIVING_SPEED, RADII_PER_SECOND = 1.0, 12.0, 12.0
ACCELERATION = 4.0
# How far off a centre is: in metres, and as a share of the object's radius.
LEAST_NOISE, NOISE_PER_RADIUS = 0.08, 0.3


class Motion(NamedTuple):
    """What the sensor's own movement does to everything that it sees."""

    angle: float = 0.0
    shift: complex = 0j

    def __call__(self, centres: np.ndarray) -> np.ndarray:
        return np.exp(1j * self.angle) * centres + self.shift

    def then(self, other: "Motion") -> "Motion":
        return Motion(self.angle + other.angle, complex(other(np.array(self.shift))))

    def times(self, factor: float) -> "Motion":
        return Motion(factor * self.angle, factor * self.shift)


def started(objects: np.ndarray) -> np.ndarray:
    tracks = np.zeros(len(objects), TRACK)
    tracks[list(OBJECT.names or ())] = objects
    tracks["centre_variance"] = noise(objects, objects)
    speed = np.minimum(WALKING_SPEED + RADII_PER_SECOND * objects["radius"], DRIVING_SPEED)
    tracks["drift_variance"] = speed**2
    return tracks


def predict(tracks: np.ndarray, seconds: float) -> None:
    spreading = seconds * tracks["drift_variance"]
    tracks["centre"] += seconds * tracks["drift"]
    tracks["centre_variance"] += seconds * (2 * tracks["covariance"] + spreading)
    tracks["covariance"] += spreading
    tracks["drift_variance"] += (ACCELERATION * seconds) ** 2
    tracks["unseen_for"] += seconds


def move(tracks: np.ndarray, motion: Motion) -> None:
    tracks["centre"] = motion(tracks["centre"])
    tracks["drift"] *= np.exp(1j * motion.angle)


def corrected(tracks: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Each track, after seeing its object."""
    surprise = objects["centre"] - tracks["centre"]
    variance = tracks["centre_variance"] + noise(tracks, objects)
    gain, drift_gain = tracks["centre_variance"] / variance, tracks["covariance"] / variance
    after = started(objects)
    after["id"] = tracks["id"]
    after["centre"] = tracks["centre"] + gain * surprise
    after["drift"] = tracks["drift"] + drift_gain * surprise
    after["centre_variance"] = (1 - gain) * tracks["centre_variance"]
    after["covariance"] = (1 - gain) * tracks["covariance"]
    after["drift_variance"] = tracks["drift_variance"] - drift_gain * tracks["covariance"]
    return after


def noise(tracks: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """The variance of a sighted centre. A change of size means that a part came or went."""
    before, now = tracks["radius"], objects["radius"]
    return (LEAST_NOISE + NOISE_PER_RADIUS * np.maximum(before, now) + np.abs(before - now)) ** 2
