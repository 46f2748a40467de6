"""The things that stand in a street, each made of a few solids."""

from collections.abc import Iterator

import numpy as np

from pc_perception.classes import STREET_LABEL
from pc_perception.training.simulator.raycast import BOX, CYLINDER, ELLIPSOID, ROUNDED, WHEEL

# The range of each class's intensity, roughly as in KITTI.
REFLECTIVITY = {
    "car": (-0.1, 0.3),
    "truck": (0.1, 0.5),
    "person": (0.1, 0.5),
    "road": (0.14, 0.3),
    "parking": (0.18, 0.33),
    "sidewalk": (0.23, 0.35),
    "building": (0.15, 0.55),
    "fence": (0.15, 0.48),
    "vegetation": (0.2, 0.46),
    "trunk": (0.2, 0.45),
    "terrain": (0.27, 0.42),
    "pole": (0.08, 0.42),
    "traffic-sign": (0.1, 1.0),
}
Triple = tuple[float, ...] | np.ndarray


class Scenery:
    """Gathers solids. What has a `start` and a `width` runs along the x axis."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.solids: list[tuple] = []
        self.objects = 0

    def between(self, least: float, most: float) -> float:
        return least + (most - least) * self.rng.random()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def spaced(self, start: float, end: float, least: float, most: float) -> Iterator[float]:
        x = start + self.between(0, most)
        while x < end:
            yield x
            x += least + (most - least) * self.rng.random() ** 2

    def add(
        self,
        name: str,
        foot: Triple,
        size: Triple,
        rounding: Triple = BOX,
        softness: float = 0,
        clearness: float = 0,
        yaw: float = 0,
        speed: float = 0,
    ) -> None:
        """One solid, given the middle of its underside. Parts of an object share its number."""
        half_size = size[0] / 2, size[1] / 2, size[2] / 2
        centre = foot[0], foot[1], foot[2] + half_size[2]
        instance = self.objects if name in ("car", "truck", "person") else 0
        looks = rounding, softness, clearness, self.between(*REFLECTIVITY[name])
        self.solids.append((centre, half_size, yaw, *looks, speed, STREET_LABEL[name], instance))

    def building(self, start: float, width: float, side: int, front: float) -> None:
        """A core behind piers and floor bands, so that the windows lie deeper than the wall."""
        height, depth, recess = self.between(3, 16), self.between(8, 14), self.between(0.05, 0.3)
        middle, face = start + width / 2, side * (front + recess / 2)
        core = middle, side * (front + recess + depth / 2), -1
        self.add("building", core, (width, depth, height + 1))
        pier = self.between(0.8, 2.4)
        for x in np.linspace(start + pier / 2, start + width - pier / 2, int(width / 3.5) + 1):
            self.add("building", (x, face, 0), (pier, recess, height))
        for z in np.arange(-0.5, height - 1.6, 3):
            self.add("building", (middle, face, z), (width, recess, 1.6))
        # Steps, porches, bay windows and balconies.
        for x in self.spaced(start + 1, start + width - 1, 4, 25):
            size = self.between(1, 3), self.between(0.6, 2), self.between(0.5, 3)
            self.add("building", (x, face, self.between(1.5, 3) * self.chance(0.4)), size)

    def fence(self, start: float, width: float, y: float) -> None:
        """A wall, or boards, bars or mesh between posts, which may stand on a low wall."""
        middle, height = start + width / 2, self.between(0.7, 2)
        if self.chance(0.2):
            self.add("fence", (middle, y, 0), (width, self.between(0.15, 0.4), height))
            return
        if self.chance(0.5):
            self.add("fence", (middle, y, 0), (width, 0.22, self.between(0.2, 0.7)))
        gaps, post = max(self.between(-0.3, 0.92), 0), 0.05 + 0.3 * self.rng.random() ** 3
        self.add("fence", (middle, y, 0), (width, 0.04, height), clearness=gaps)
        self.add("fence", (middle, y, height - 0.15), (width, 0.06, 0.06))
        for x in np.linspace(start, start + width, int(width / 2.5) + 2):
            self.add("fence", (x, y, 0), (post, post, height + 0.05))

    def guard_rail(self, start: float, width: float, y: float) -> None:
        self.add("fence", (start + width / 2, y, 0.45), (width, 0.1, 0.3))
        for x in np.arange(start, start + width, 4):
            self.add("fence", (x, y, 0), (0.1, 0.08, 0.6))

    def hedge(self, start: float, width: float, side: int, front: float) -> None:
        """Clipped square, or a row of bushes."""
        height, thick = self.between(0.7, 2.8), self.between(0.6, 1.6)
        y, loose = side * (front + thick / 2), self.between(0.02, 0.2)
        if self.chance(0.55):
            size, shape = (width, thick, height + 0.3), (0, self.between(0, 0.8), 0.55)
            self.add("vegetation", (start + width / 2, y, -0.3), size, shape, loose)
            return
        for x in np.arange(start + 0.5, start + width, 1.3):
            size = (
                self.between(1.6, 2.6),
                thick * self.between(1, 1.5),
                height * self.between(1, 1.4),
            )
            self.add("vegetation", (x, y, -0.4), size, ROUNDED, loose)

    def plant(self, x: float, y: float) -> None:
        """A tree, scrub, or a bush."""
        if self.chance(0.35):
            self.tree(x, y)
        elif self.chance(0.3):
            self.scrub(x, y, self.between(1.2, 3))
        else:
            across, loose = self.between(0.8, 3.5), self.between(0.05, 0.5)
            for _ in range(2):
                foot = x + across * self.between(-0.3, 0.3), y + self.between(-0.3, 0.3), -0.4
                size = across, across * self.between(0.7, 1), 0.5 + across * self.between(0.6, 1.5)
                self.add("vegetation", foot, size, ELLIPSOID, loose)

    def scrub(self, x: float, y: float, depth: float) -> None:
        size = self.between(1.5, 4) + depth / 2, depth, 0.7 + depth * self.between(0, 0.3)
        self.add("vegetation", (x, y, -0.3), size, ROUNDED, self.between(0.1, 0.7))

    def tree(self, x: float, y: float) -> None:
        thick, bare = 0.12 + 0.6 * self.rng.random() ** 1.5, self.between(1.2, 3.5)
        crown, bark = self.between(2, 4) + 4 * thick, self.between(0.005, 0.03)
        lean_x, lean_y = thick * self.between(-0.2, 0.2), thick * self.between(-0.2, 0.2)
        for part in range(3):
            foot = x + part * lean_x, y + part * lean_y, part * (bare + 0.6) / 3
            girth = thick * (1 - 0.1 * part)
            self.add("trunk", foot, (girth, girth, (bare + 0.6) / 3), CYLINDER, bark)
        for _ in range(3):
            shift_x, shift_y, rise = (crown * self.between(-0.25, 0.25) for _ in range(3))
            foot = x + shift_x, y + shift_y, bare + rise / 2 + 0.05 * crown
            size = tuple(crown * self.between(0.6, 1.1) for _ in range(3))
            self.add("vegetation", foot, size, ELLIPSOID, softness=self.between(0.3, 1.5))

    def pole(self, x: float, y: float) -> None:
        """A lamp post, a bollard, or a post with signs."""
        has_signs, thick, height = self.chance(0.5), self.between(0.06, 0.1), self.between(1.8, 2.6)
        if not has_signs:
            thick = self.between(0.09, 0.28)
            height = self.between(0.8, 1.2) if self.chance(0.25) else self.between(4, 9)
        self.add("pole", (x, y, 0), (thick, thick, height), CYLINDER)
        yaw = self.between(-1, 1)
        for _ in range(self.rng.integers(1, 3) * has_signs):
            wide, tall = self.between(0.4, 1), self.between(0.3, 0.8)
            shape = BOX if self.chance(0.5) else (0, 1, 1)
            self.add("traffic-sign", (x, y, height), (0.04, wide, tall), shape, yaw=yaw)
            height += tall

    def people(self, x: float, y: float, z: float) -> None:
        """One, or two or three side by side."""
        yaw = self.between(0, 7)
        for place in range(self.rng.choice([1, 2, 3], p=[0.65, 0.27, 0.08])):
            apart = place * self.between(0.65, 0.85)
            self.person(x - apart * np.sin(yaw), y + apart * np.cos(yaw), z, yaw)

    def person(self, x: float, y: float, z: float, yaw: float) -> None:
        self.objects += 1
        tall = self.between(1.1, 1.5) if self.chance(0.08) else self.between(1.55, 1.92)
        stride, girth = self.between(0, 0.25), self.between(0.9, 1.3)
        cos, sin = np.cos(yaw), np.sin(yaw)

        def part(
            ahead: float, left: float, up: float, deep: float, wide: float, high: float
        ) -> None:
            foot = x + cos * ahead - sin * left, y + sin * ahead + cos * left, z + up * tall
            size = deep * girth, wide * girth, high * tall
            self.add("person", foot, size, ROUNDED, softness=0.01, yaw=yaw)

        part(0, 0, 0.46, 0.26, 0.38, 0.4)
        part(0, 0, 0.86, 0.19, 0.16, 0.14)
        for side in (-1, 1):
            part(side * stride, side * 0.1, 0, 0.13, 0.12, 0.28)
            part(side * stride / 2, side * 0.1, 0.25, 0.17, 0.16, 0.27)
            part(-side * stride / 2, side * 0.23 * girth, 0.44, 0.11, 0.1, 0.36)
        if self.chance(0.3):
            part(-0.2, 0, self.between(0.3, 0.55), 0.2, 0.28, 0.24)

    def car(self, x: float, y: float, speed: float = 0, yaw: float = 0) -> None:
        self.objects += 1
        long, wide, tall = self.between(3.6, 4.9), self.between(1.6, 1.9), self.between(1.38, 1.9)
        cos, sin = np.cos(yaw), np.sin(yaw)
        body = long, wide, 0.6 * tall - 0.1
        cabin = self.between(0.6, 0.8) * long, 0.92 * wide, 0.9 * tall
        behind = 0.08 * long * self.rng.choice((-1, 1))
        foot, glass = (x - cos * behind, y - sin * behind, 0.1 * tall), self.between(0.2, 0.6)
        self.add("car", (x, y, 0.18), body, ROUNDED, 0, 0.03, yaw, speed)
        self.add("car", foot, cabin, (0.9, 0.5, 0.75), 0.03, glass, yaw, speed)
        self.wheels("car", x, y, (long, wide, 0.64), speed, yaw)

    def truck(self, x: float, y: float, speed: float) -> None:
        self.objects += 1
        long, tall, ahead = self.between(6, 9), self.between(2.8, 3.7), np.sign(speed)
        self.add("truck", (x - ahead, y, 0.9), (long - 2, 2.4, tall - 0.9), speed=speed)
        cab = (x + ahead * (long / 2 - 0.9), y, 0.4)
        self.add("truck", cab, (1.8, 2.2, 2.2), ROUNDED, speed=speed)
        self.wheels("truck", x, y, (long, 2.3, 0.95), speed, 0)

    def wheels(self, name: str, x: float, y: float, size: Triple, speed: float, yaw: float) -> None:
        (long, wide, tall), cos, sin = size, np.cos(yaw), np.sin(yaw)
        for along, across in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            ahead, left = along * 0.3 * long, across * (wide / 2 - 0.12)
            foot = x + cos * ahead - sin * left, y + sin * ahead + cos * left, 0
            self.add(name, foot, (tall, 0.22, tall), WHEEL, yaw=yaw, speed=speed)
