"""What sets a real scan apart from a simulated one. The sizes are those of KITTI's."""

from dataclasses import replace

import numpy as np

from pc_perception.classes import STREET_LABEL
from pc_perception.cloud import Cloud
from pc_perception.ops.transform import transformed
from pc_perception.training.cut_outs import GROUND

# The road falls towards its gutters, which lie about this many metres from its crown.
GUTTER = 4.0


def with_flaws(scan: Cloud, ring: np.ndarray, rng: np.random.Generator) -> Cloud:
    """Uneven ground, beams that each read a little differently, and weak returns that get lost."""
    assert scan.intensity is not None and scan.label is not None
    rings, distance = ring.max(initial=0) + 1, np.sqrt(np.einsum("ij,ij->i", scan.xyz, scan.xyz))

    def of_each_ring(spread: float) -> np.ndarray:
        return rng.normal(0, rng.uniform(0, 2 * spread), rings).astype(np.float32).take(ring)

    xyz = scan.xyz * (1 + of_each_ring(0.015) / distance)[:, None]
    is_grass = scan.label == STREET_LABEL["terrain"]
    xyz[:, 2] += (
        of_each_ring(0.004)
        + rng.uniform(0, 0.02) * _waves(xyz, 9, rng)
        + rng.uniform(0.003, 0.025) * _waves(xyz, 2.5, rng) * is_grass
        - rng.uniform(0, 0.03) * np.minimum(np.abs(xyz[:, 1] - rng.normal(0, 1)), GUTTER)
    )

    luck = rng.random(len(scan), np.float32)
    faded = rng.uniform(0, 0.006) * np.maximum(distance - 15, 0)
    # What stands upright has edges and details, which a beam hits only in part.
    upright = ~np.isin(scan.label, GROUND, kind="table")
    mottle = 0.02 * _waves(xyz, 4, rng) + 0.04 * _waves(xyz, 0.3, rng) * upright
    intensity = scan.intensity + of_each_ring(0.02) + mottle - faded
    intensity[upright & (luck > rng.uniform(0.85, 1))] = 0
    is_lost = (scan.intensity < 0.02) & (luck < rng.uniform(0, 0.6))
    return replace(scan, xyz=xyz, intensity=intensity.clip(0, 1))[~is_lost]


def _waves(xyz: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth field, with a spread of about 1."""
    waves = rng.normal(0, 2 * np.pi / wavelength, (3, 3))
    first, second, third = np.sin(transformed(xyz, waves, rng.uniform(0, 2 * np.pi, 3))).T
    return first + second + third
