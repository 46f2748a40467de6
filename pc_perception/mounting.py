"""Which way is up, where the sensor sits and how bright it reads: from settings, else the cloud."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.cloud import Cloud
from pc_perception.ops.ground import fit_ground
from pc_perception.ops.jit import kernel
from pc_perception.ops.rings import bunching, find_sensor
from pc_perception.ops.transform import transformed, within
from pc_perception.settings import MountingSettings

SAMPLE_SIZE = 2048
MAX_TILT = np.radians(40)
# How far the ground may slope against an `up` that was set.
MAX_SLOPE = np.radians(6)
# An origin this near the ground, in metres, may be the robot's base and not the sensor.
HIGHEST_BASE_FRAME = 0.5
# How far above a sensor's origin its beams may meet, in metres. KITTI's do at 0.2.
BEAM_OFFSETS = np.linspace(-0.3, 0.3, 25)
CLEARER_RINGS = 0.1
# Nine in ten points of a street scan return less than this share of what white would.
TYPICAL_BRIGHTNESS = 0.43
# A brightest point within this factor of that estimate is where the sensor saturates.
SATURATION_LEEWAY = 1.3


@dataclass(frozen=True, eq=False)
class Mounting:
    """Takes a cloud to the levelled frame: z is up, the ground is at 0, the sensor is above 0."""

    rotation: np.ndarray
    """Its rows are the levelled axes, in the cloud's frame."""
    sensor_origin: np.ndarray
    sensor_height: float
    intensity_scale: float
    ground_slope: np.ndarray
    """How the ground rises along the levelled x and y. It is 0 unless `up` was set."""

    @classmethod
    def estimate(
        cls, cloud: Cloud, settings: MountingSettings, rough_up: np.ndarray | None = None
    ) -> Mounting:
        """Fill in what `settings` leaves unset. The ground is sought near `rough_up`, if given."""
        measured = _measured(cloud)
        sample = _sample(cloud, measured)
        xyz = sample.xyz.astype(np.float64)
        if settings.up is None:
            normal, ground_level = fit_ground(xyz, _rough_up(xyz, rough_up), MAX_TILT)
            up = normal
        else:
            up = np.array(settings.up) / np.linalg.norm(settings.up)
            max_slope = MAX_SLOPE if settings.sensor_height is None else 0
            normal, ground_level = fit_ground(xyz, up, max_slope)

        height = settings.sensor_height
        origin = np.array(settings.sensor_origin or (0.0, 0.0, 0.0))
        may_be_base_frame = up[2] > np.cos(MAX_TILT) and -ground_level < HIGHEST_BASE_FRAME
        if settings.sensor_origin is None and may_be_base_frame:
            origin[2] = find_sensor(xyz) if height is None else (ground_level + height) / up[2]
        if height is None:
            height = float((origin @ normal - ground_level) / (up @ normal))

        rotation = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()
        scale = settings.intensity_scale or _intensity_scale(sample, cloud, measured)
        slope = (rotation[:2] @ (up - normal) / (up @ normal)).astype(np.float32)
        return cls(rotation.astype(np.float32), origin.astype(np.float32), height, scale, slope)

    @property
    def up(self) -> np.ndarray:
        return self.rotation[2]

    def along_rings(self, cloud: Cloud) -> Mounting:
        """For a spinning sensor, the frame in which each ring is level; for any other, this one.

        That frame has the cloud's own z axis, and its origin is where the beams meet.
        """
        xyz = _sample(cloud, _measured(cloud)).xyz
        rotation = np.diag([1, 1, 1] if self.up[2] >= 0 else [1, -1, -1]).astype(np.float32)
        upright = replace(self, rotation=rotation)
        scores = bunching(upright.from_sensor(xyz), BEAM_OFFSETS)
        if scores.max() < bunching(self.from_sensor(xyz), np.zeros(1))[0] + CLEARER_RINGS:
            return self
        offset = upright.up * np.float32(BEAM_OFFSETS[scores.argmax()])
        return replace(upright, sensor_origin=self.sensor_origin + offset)

    def from_sensor(self, xyz: np.ndarray) -> np.ndarray:
        """Points along the levelled axes, relative to the sensor."""
        return transformed(xyz, self.rotation, -self.rotation @ self.sensor_origin)

    def to_cloud_frame(self, xyz: np.ndarray) -> np.ndarray:
        """The inverse of `from_sensor`."""
        return transformed(xyz, self.rotation.T, self.sensor_origin)

    def to_cloud_matrix(self) -> np.ndarray:
        """`to_cloud_frame` as a 4×4 matrix."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation.T, self.sensor_origin
        return matrix

    def level(self, cloud: Cloud) -> Cloud:
        """The cloud in the levelled frame, with intensity from 0 to about 1."""
        axes = self.rotation.copy()
        axes[2] -= self.ground_slope @ axes[:2]
        lift = np.array([0, 0, self.sensor_height], np.float32)
        xyz = transformed(cloud.xyz, axes, lift - axes @ self.sensor_origin)
        intensity = None
        if cloud.intensity is not None and self.intensity_scale > 0:
            intensity = np.fmin(np.fmax(cloud.intensity / self.intensity_scale, 0), 1)
        return replace(cloud, xyz=xyz, intensity=intensity)

    def is_within(self, xyz: np.ndarray, max_range: float) -> np.ndarray:
        """Which points are in range of the sensor. Those that are not finite are not."""
        return within(xyz, self.sensor_origin, np.float32(max_range))


def _measured(cloud: Cloud) -> np.ndarray:
    return cloud.has_return() & cloud.is_evidence()


def _sample(cloud: Cloud, measured: np.ndarray) -> Cloud:
    """A few measured points, picked by their own bits, so that point order does not matter."""
    tickets = _lottery(cloud.xyz.view(np.uint32), measured)
    if len(tickets) > SAMPLE_SIZE:
        measured = measured & (tickets <= np.partition(tickets, SAMPLE_SIZE)[SAMPLE_SIZE])
    winners = np.flatnonzero(measured)
    sample = cloud[winners[np.argsort(tickets[winners])[:SAMPLE_SIZE]]]
    x, y, z = np.abs(sample.xyz.T) < 1e4
    return sample[x & y & z]


@kernel
def _lottery(bits: np.ndarray, takes_part: np.ndarray) -> np.ndarray:
    tickets = np.empty(len(bits), np.uint32)
    for point in range(len(bits)):
        mixed = (bits[point, 0] ^ bits[point, 1] * 31 ^ bits[point, 2]) * 2654435761
        tickets[point] = mixed if takes_part[point] else 2**32 - 1
    return tickets


def _rough_up(xyz: np.ndarray, told: np.ndarray | None) -> np.ndarray:
    """ROS frames have z up, but a camera's optical frame looks along z, with y down."""
    ahead = xyz[:, 2] > 0.5 * np.hypot(xyz[:, 0], xyz[:, 1])
    is_optical = len(xyz) > 0 and ahead.mean() > 0.98
    # A camera that is said to look straight up was given an identity transform, to please RViz.
    if told is not None and not (is_optical and told[2] > 0.999):
        return told
    return np.array([0.0, -1.0, 0.0] if is_optical else [0.0, 0.0, 1.0])


def _intensity_scale(sample: Cloud, cloud: Cloud, measured: np.ndarray) -> float:
    """0 when the intensity says nothing: simulators often write a constant."""
    if sample.intensity is None or cloud.intensity is None:
        return 0.0
    known = sample.intensity[np.isfinite(sample.intensity)]
    if len(known) == 0 or known.min() == known.max():
        return 0.0
    estimate = float(np.quantile(known, 0.9)) / TYPICAL_BRIGHTNESS
    # The quantile moves with the scene, by as much as sets grass apart from paving.
    brightest = float(np.fmax.reduce(cloud.intensity[measured]))
    saturates = estimate / SATURATION_LEEWAY < brightest < estimate * SATURATION_LEEWAY
    return brightest if saturates else estimate
