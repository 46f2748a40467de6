"""Casts rays at a scene of simple solids."""

import numpy as np

from pc_perception.ops.jit import inlined, kernel

# A solid is a box, turned about z, cut down to where `sum(rounding * p**2) <= 1` for p in [-1, 1]³.
SOLID = np.dtype(
    [
        ("centre", "f8", 3),
        ("half_size", "f8", 3),
        ("yaw", "f8"),
        ("rounding", "f8", 3),
        ("softness", "f8"),  # the mean depth that a ray reaches: leaves, grass
        ("clearness", "f8"),  # the chance that a ray passes through: glass, railings
        ("reflectivity", "f8"),
        ("speed", "f8"),  # along x
        ("label", "u4"),
        ("instance", "u4"),
    ]
)
BOX, ROUNDED, CYLINDER, ELLIPSOID = (0, 0, 0), (0.55, 0.5, 0.45), (1, 1, 0), (1, 1, 1)
WHEEL = (1, 0, 1)
Vector = tuple[float, float, float]


@kernel
def cast(
    solids: np.ndarray, azimuths: np.ndarray, rays: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The distance to, and index of, the first solid on each ray from the origin; -1 for none.

    `rays` holds unit vectors, as columns × beams × 3, and `azimuths` the angle of each column.
    """
    distances = np.full(rays.shape[:2], np.inf)
    hits = np.full(rays.shape[:2], -1)
    ahead, left = np.cos(azimuths), np.sin(azimuths)
    for index, solid in enumerate(solids):
        x, y, z = solid.centre
        long, wide, tall = solid.half_size
        axes = np.cos(solid.yaw), np.sin(solid.yaw), long, wide, tall
        start, start_in_plan = _along(axes, -x, -y, -z), _along(axes, -x, -y, 0.0)
        radius, away, bearing = np.hypot(long, wide), np.hypot(x, y), np.arctan2(y, x)
        half_angle = np.arcsin(radius / away) if away > radius else np.pi
        for column, azimuth in enumerate(azimuths):
            if half_angle < abs(azimuth - bearing) < 2 * np.pi - half_angle:
                continue
            # Seen from above, the rays of a column are one line.
            step = _along(axes, ahead[column], left[column], 0.0)
            nearest, farthest = _span(start_in_plan, step, BOX)
            nearest = max(nearest, 0)
            if farthest <= nearest:
                continue
            for beam in range(rays.shape[1]):
                a, b, c = rays[column, beam, 0], rays[column, beam, 1], rays[column, beam, 2]
                # By the time it gets there, the ray has climbed or sunk at least this far.
                climb = c * nearest
                misses = climb > z + tall if c > 0 else climb < z - tall
                if misses or distances[column, beam] < nearest:
                    continue
                enter, leave = _span(start, _along(axes, a, b, c), solid.rounding)
                if not 0 < enter < min(leave, distances[column, beam]):
                    continue
                enter += rng.exponential(solid.softness)
                if enter < min(leave, distances[column, beam]) and rng.random() >= solid.clearness:
                    distances[column, beam], hits[column, beam] = enter, index
    return distances, hits


@inlined
def _along(axes: tuple[float, ...], x: float, y: float, z: float) -> Vector:
    """In a solid's own axes, where it reaches from -1 to 1."""
    cos, sin, long, wide, tall = axes
    return (cos * x + sin * y) / long, (cos * y - sin * x) / wide, z / tall


@kernel
def _span(start: Vector, step: Vector, rounding: Vector | np.ndarray) -> tuple[float, float]:
    """Where `start + t * step` enters and leaves the unit solid."""
    enter, leave, a, b, c = -np.inf, np.inf, 0.0, 0.0, -1.0
    for axis in range(3):
        middle, half = -start[axis] / (step[axis] + 1e-15), 1 / abs(step[axis] + 1e-15)
        enter, leave = max(enter, middle - half), min(leave, middle + half)
        a += rounding[axis] * step[axis] ** 2
        b += rounding[axis] * step[axis] * start[axis]
        c += rounding[axis] * start[axis] ** 2
    if a == 0 or enter >= leave:
        return enter, leave
    root = np.sqrt(max(b * b - a * c, 0))
    return max(enter, (-b - root) / a), min(leave, (-b + root) / a)
