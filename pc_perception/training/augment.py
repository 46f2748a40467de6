"""Random changes to levelled, labelled clouds that make a few places look like many."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.cloud import Cloud, concatenate
from pc_perception.ops.transform import transformed

MOST_POINTS = 200_000


def turned(cloud: Cloud, yaw: float, mirror: bool = False) -> Cloud:
    matrix = Rotation.from_euler("z", yaw).as_matrix() * (1, -1 if mirror else 1, 1)
    return replace(cloud, xyz=transformed(cloud.xyz, matrix, np.zeros(3)))


def turned_anyhow(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    return turned(cloud, rng.uniform(0, 2 * np.pi), mirror=rng.random() < 0.5)


def distorted(cloud: Cloud, rng: np.random.Generator, shift: Sequence[float]) -> Cloud:
    """Stretched, and levelled a little wrongly. `shift` is a standard deviation for each axis."""
    tilt = Rotation.from_euler("xy", rng.normal(0, 0.6, 2), degrees=True).as_matrix()
    stretch = rng.uniform(0.92, 1.08) * rng.uniform(0.95, 1.05, 3)
    return replace(cloud, xyz=transformed(cloud.xyz, tilt * stretch, rng.normal(0, shift)))


def warped(
    cloud: Cloud, rng: np.random.Generator, wavelength: float, slope: Sequence[float]
) -> Cloud:
    """Bent by slow waves, so that a layout cannot be learned by heart. The origin stays put."""
    waves = rng.normal(0, 2 * np.pi / wavelength, (3, 3)) * (1, 1, 0)
    phases = rng.uniform(0, 2 * np.pi, 3)
    swell = np.sin(transformed(cloud.xyz, waves, phases))
    reach = rng.normal(0, slope, (3, 3)).T * wavelength / (2 * np.pi)
    return replace(cloud, xyz=cloud.xyz + transformed(swell, reach, -reach @ np.sin(phases)))


def other_intensity(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """As another sensor would report it, or not at all."""
    if cloud.intensity is None or rng.random() < 0.1:
        return replace(cloud, intensity=None)
    spread = 0.04 if rng.random() < 0.8 else 0.45
    gain, gamma = np.exp(rng.normal(0, spread, 2)).tolist()
    noise = rng.standard_normal(len(cloud), np.float32) * rng.uniform(0, 0.2 * spread)
    intensity = 0.4 * gain * (cloud.intensity / 0.4) ** gamma + noise
    return replace(cloud, intensity=intensity.clip(0, 1))


def other_colour(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """In another light, with each object repainted a little, or with no colour at all."""
    if cloud.rgb is None or cloud.instance is None or rng.random() < 0.2:
        return replace(cloud, rgb=None)
    objects, boldness = cloud.instance.max() + 1, rng.choice([1, 2.5], p=[0.65, 0.35])
    paint = rng.normal(0, 0.12, (objects, 1)) + rng.normal(0, 0.04, (objects, 3))
    light = rng.normal(0, 0.2) + boldness * rng.normal(0, 0.04) * np.array([1, 0, -1.5])
    shade = 0.15 * rng.random() * np.sin(cloud.xyz @ rng.normal(0, 1.5, (3, 1)))
    rgb = cloud.rgb * np.exp(light + boldness * paint)[cloud.instance] * np.exp(shade)
    grey = rgb.mean(axis=1, keepdims=True)
    saturation, contrast = np.exp(rng.normal(0, (0.3, 0.15)))
    rgb = grey.mean() + contrast * (grey - grey.mean()) + saturation * (rgb - grey)
    return replace(cloud, rgb=rgb.clip(0, 255))


def cropped(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """Of a very large cloud, the part around one of its points."""
    if len(cloud) <= MOST_POINTS:
        return cloud
    x, y, _ = (cloud.xyz - cloud.xyz[rng.integers(len(cloud))]).T
    return cloud[np.argpartition(x * x + y * y, MOST_POINTS)[:MOST_POINTS]]


def wedge(cloud: Cloud, width: float) -> np.ndarray:
    """The points within `width / 2` of straight ahead."""
    return np.abs(np.arctan2(cloud.xyz[:, 1], cloud.xyz[:, 0])) < width / 2


def mixed(first: Cloud, second: Cloud, rng: np.random.Generator) -> Cloud:
    """Part of one scan and the rest of another, split by bearing, into strips or into rings."""
    split = rng.choice(["bearing", "strips", "rings"], p=[0.35, 0.4, 0.25])
    if split == "bearing":
        width = rng.uniform(0.5, 1.5) * np.pi
        in_first, in_second = wedge(first, width), wedge(second, width)
    elif split == "strips":
        edges = np.cumsum(rng.uniform(3, 14, 8)) - 38
        in_first, in_second = (
            np.searchsorted(edges, scan.xyz[:, 0]) % 2 == 0 for scan in (first, second)
        )
    else:
        # Bands of elevation, which on the ground are rings.
        edges = np.sort(rng.uniform(-0.4, 0, rng.integers(1, 5)))
        in_first, in_second = (
            np.searchsorted(edges, (z - 1.7) / (np.sqrt(x * x + y * y) + 0.1)) % 2 == 0
            for x, y, z in (first.xyz.T, second.xyz.T)
        )
    return joined([first[in_first], second[~in_second]])


def joined(clouds: Sequence[Cloud]) -> Cloud:
    """Concatenate, keeping the objects of each cloud apart."""
    renumbered, used = [], 0
    for cloud in clouds:
        assert cloud.instance is not None
        renumbered.append(replace(cloud, instance=(cloud.instance + used) * (cloud.instance > 0)))
        used += int(cloud.instance.max(initial=0))
    return concatenate(renumbered)
