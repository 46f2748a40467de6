"""A spinning LiDAR in a simulated street."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.training.simulator.raycast import cast
from pc_perception.training.simulator.street import make_street

DRIVING_SPEED = 8.0


@dataclass(frozen=True)
class Lidar:
    """The defaults are like KITTI's. Angles are in degrees."""

    beams: int = 64
    columns: int = 2000
    """In a full turn, of which `view` is used."""
    view: float = 360
    top: float = 2.0
    bottom: float = -24.8
    tilt: float = 0.0
    """How far the sensor looks down ahead. The cloud's frame stays level."""
    height: float = 1.73
    max_range: float = 80.0
    range_noise: float = 0.015

    @classmethod
    def random(cls, rng: np.random.Generator, beams: int) -> Lidar:
        return cls(
            beams=beams,
            columns=int(rng.integers(900, 2100)),
            top=rng.uniform(2, 22),
            bottom=rng.uniform(-31, -15),
            height=rng.uniform(0.6, 2.4),
            max_range=rng.uniform(60, 120),
            range_noise=rng.uniform(0.003, 0.025),
        )

    def scan(
        self, street: np.ndarray, rng: np.random.Generator, seconds: float = 0
    ) -> tuple[Cloud, np.ndarray]:
        """What the sensor sees after driving that long, with its truth, and each point's ring."""
        solids = street.copy()
        solids["centre"][:, 0] += (solids["speed"] - DRIVING_SPEED) * seconds
        solids["centre"][:, 2] -= self.height
        azimuths = (np.arange(self.columns) + rng.random()) * 2 * np.pi / self.columns - np.pi
        azimuths = azimuths[np.abs(azimuths) <= np.radians(self.view / 2)]
        dip = self.tilt * np.cos(azimuths)[:, None]
        elevations = np.radians(np.linspace(self.top, self.bottom, self.beams) - dip)
        flat = np.exp(1j * azimuths)[:, None] * np.cos(elevations)
        rays = np.dstack([flat.real, flat.imag, np.sin(elevations)])

        distances, hits = cast(solids, azimuths, rays, rng)
        ring, column = np.nonzero((distances < self.max_range).T)
        hit = hits[column, ring]
        measured = distances[column, ring] + rng.normal(0, self.range_noise, len(hit))
        intensity = (solids["reflectivity"][hit] + rng.normal(0, 0.05, len(hit))).clip(0, 1)
        xyz = rays[column, ring] * measured[:, None]
        return Cloud(
            xyz, intensity, None, None, solids["label"][hit], solids["instance"][hit]
        ), ring


def simulated_drive(frames: int, seed: int, rate: float = 10) -> Iterator[Cloud]:
    """Scans with their truth, from a car that drives along one street."""
    rng = np.random.default_rng(seed)
    street = make_street(rng, length=160 + 2 * DRIVING_SPEED * frames / rate)
    for frame in range(frames):
        yield Lidar().scan(street, rng, frame / rate)[0]
