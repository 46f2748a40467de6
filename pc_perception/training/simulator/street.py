"""A random street along the x axis, with its road surface at z = 0."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.classes import STREET_LABEL
from pc_perception.training.simulator.raycast import BOX, CYLINDER, ELLIPSOID, ROUNDED, SOLID, WHEEL

# The range of each class's intensity, roughly as in KITTI.
REFLECTIVITY = {
    "car": (0.0, 0.3),
    "truck": (0.1, 0.5),
    "person": (0.1, 0.4),
    "road": (0.1, 0.29),
    "sidewalk": (0.22, 0.33),
    "building": (0.15, 0.5),
    "fence": (0.15, 0.4),
    "vegetation": (0.25, 0.48),
    "trunk": (0.22, 0.4),
    "terrain": (0.3, 0.39),
    "pole": (0.15, 0.4),
    "traffic-sign": (0.7, 1.0),
}
LANE_WIDTH = 3.2
Triple = tuple[float, ...] | np.ndarray


def make_street(rng: np.random.Generator, length: float = 160) -> np.ndarray:
    """The solids of a street centred on the origin. The lane along y = 0 is left free."""
    return np.array(_Street(rng, length).solids, SOLID)


def turned_street(street: np.ndarray, yaw: float) -> np.ndarray:
    solids = street.copy()
    solids["centre"] = Rotation.from_euler("z", yaw).apply(street["centre"].copy())
    solids["yaw"] += yaw
    return solids


class _Street:
    def __init__(self, rng: np.random.Generator, length: float) -> None:
        self.rng, self.between = rng, rng.uniform
        self.solids: list[tuple] = []
        self.objects = 0
        self.kerb = self.between(0.06, 0.16)
        self.add("road", (0, 0, -1), (length + 200, 200, 1))
        for side in (-1, 1):
            lanes = rng.choice(3, p=(0.5, 0.4, 0.1))
            parking = 2.2 * (rng.random() < 0.75)
            edge = (lanes + 0.5) * LANE_WIDTH + parking + self.between(0, 0.6)
            for lane in range(1, lanes + 1):
                speed = -side * self.between(4, 10)
                for x in self.spaced(-length / 2, length / 2, 10, 50):
                    vehicle = self.truck if rng.random() < 0.1 else self.car
                    vehicle(x, side * lane * LANE_WIDTH, speed)
            start = -length / 2
            while start < length / 2:
                end = start + self.between(30, 110)
                self.block(start, end, side, edge)
                for x in self.spaced(start + 2, end - 2, 5.2, 12) if parking else ():
                    self.car(x, side * (edge - 1.1), 0)
                start = end + self.between(6, 11)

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
        centre, half_size = (foot[0], foot[1], foot[2] + size[2] / 2), np.divide(size, 2)
        instance = self.objects if name in ("car", "truck", "person") else 0
        looks = rounding, softness, clearness, self.between(*REFLECTIVITY[name])
        self.solids.append((centre, half_size, yaw, *looks, speed, STREET_LABEL[name], instance))

    def block(self, start: float, end: float, side: int, edge: float) -> None:
        """One side of the street, from one junction to the next."""
        middle, length = (start + end) / 2, end - start
        walk = self.between(1.5, 4.5)
        garden = self.between(2, 9) * (self.rng.random() < 0.6)
        is_park = self.rng.random() < 0.25

        def strip(name: str, near: float, width: float) -> None:
            # Mown grass is nearly as smooth as paving, and lies level with it.
            grass = 0.15 * self.between(0.3, 1) ** 2 * (name == "terrain")
            top = self.kerb + grass * self.between(-0.3, 0.8)
            foot = middle, side * (near + width / 2), -1
            self.add(name, foot, (length, width, 1 + top), softness=grass)

        if self.rng.random() < 0.4:
            verge = self.between(1, 5)
            strip("terrain", edge, verge)
            for x in self.spaced(start, end, 6, 25):
                self.tree(x, side * (edge + verge / 2))
            edge += verge
        strip("sidewalk", edge, walk)
        strip("terrain", edge + walk, 60)
        for x in self.spaced(start, end, 2, 12) if is_park else ():
            self.plant(x, side * (edge + walk + self.between(1, 25)))

        x = start
        while x < end - 8 and not is_park:
            width = min(self.between(8, 28), end - x)
            if self.rng.random() < 0.85:
                self.building(x, width, side, edge + walk + garden + self.between(0, 1))
            if garden:
                self.garden(x, width, side, edge + walk, garden)
            x += width + self.between(2, 7) * (self.rng.random() < 0.5)
        for x in self.spaced(start, end, 12, 40):
            self.pole(x, side * (edge + self.between(0.3, 0.6)))
        for x in self.spaced(start, end, 0.8, 50):
            self.person(x, side * (edge + self.between(0.7, walk - 0.4)))
        for x in self.spaced(start, end, 8, 20) if walk > 3.3 else ():
            self.tree(x, side * (edge + 0.9))

    def building(self, start: float, width: float, side: int, front: float) -> None:
        """A core behind piers and floor bands, so that the windows lie deeper than the wall."""
        height, depth, recess = self.between(4, 22), self.between(8, 14), self.between(0.05, 0.3)
        middle, face = start + width / 2, side * (front + recess / 2)
        self.add(
            "building", (middle, side * (front + recess + depth / 2), 0), (width, depth, height)
        )
        pier = self.between(0.8, 2.4)
        for x in np.linspace(start + pier / 2, start + width - pier / 2, int(width / 3.5) + 1):
            self.add("building", (x, face, 0), (pier, recess, height))
        for z in np.arange(-0.5, height - 1.6, 3):
            self.add("building", (middle, face, z), (width, recess, 1.6))

    def garden(self, start: float, width: float, side: int, front: float, depth: float) -> None:
        height, border = self.between(0.8, 2), self.rng.integers(3)
        if border == 0:
            foot, gaps = (start + width / 2, side * front, 0), self.between(0, 0.85)
            self.add("fence", foot, (width, 0.05, height), clearness=gaps)
        elif border == 1:
            hedge = (start + width / 2, side * (front + 0.5), -0.3)
            shape = BOX if self.rng.random() < 0.6 else ROUNDED
            self.add("vegetation", hedge, (width, 1, height + 0.3), shape, self.between(0.03, 0.15))
        for x in self.spaced(start, start + width, 2, 14):
            self.plant(x, side * (front + self.between(1, depth)))

    def plant(self, x: float, y: float) -> None:
        if self.rng.random() < 0.5:
            self.tree(x, y)
        else:
            self.add("vegetation", (x, y, -0.3), self.between(1.2, 3, 3), ELLIPSOID, 0.15)

    def tree(self, x: float, y: float) -> None:
        thick, bare, crown = self.between(0.2, 0.6), self.between(1.9, 3.5), self.between(2.5, 6)
        self.add("trunk", (x, y, 0), (thick, thick, bare + 0.8), CYLINDER, softness=0.01)
        for _ in range(3):
            foot = self.between(-0.2, 0.2, 3) * crown + (x, y, bare + 0.15 * crown)
            size = crown * self.between(0.6, 1.1, 3)
            self.add("vegetation", foot, size, ELLIPSOID, softness=self.between(0.3, 1))

    def pole(self, x: float, y: float) -> None:
        has_sign = self.rng.random() < 0.5
        thick, height = (0.08, self.between(2, 2.6)) if has_sign else (0.18, self.between(4, 9))
        self.add("pole", (x, y, 0), (thick, thick, height), CYLINDER)
        if has_sign:
            size, shape = self.between(0.4, 1, 2), (BOX, (0, 1, 1))[self.rng.integers(2)]
            self.add("traffic-sign", (x, y, height), (0.04, *size), shape, yaw=self.between(-1, 1))

    def person(self, x: float, y: float) -> None:
        self.objects += 1
        tall, yaw, stride = self.between(1.5, 1.9), self.between(0, 7), self.between(0, 0.2)
        cos, sin = np.cos(yaw), np.sin(yaw)

        def part(ahead: float, left: float, z: float, size: tuple[float, float, float]) -> None:
            foot = x + cos * ahead - sin * left, y + sin * ahead + cos * left, self.kerb + z * tall
            self.add("person", foot, size, ROUNDED, softness=0.01, yaw=yaw)

        part(0, 0, 0.46, (0.27, 0.4, 0.4 * tall))
        part(0, 0, 0.86, (0.2, 0.17, 0.14 * tall))
        for side in (-1, 1):
            part(side * stride, side * 0.1, 0, (0.17, 0.16, 0.5 * tall))
            part(-side * stride / 2, side * 0.24, 0.44, (0.11, 0.1, 0.36 * tall))

    def car(self, x: float, y: float, speed: float) -> None:
        self.objects += 1
        long, wide, tall = self.between((3.7, 1.65, 1.38), (4.8, 1.9, 1.75))
        body, cabin = (long, wide, 0.6 * tall - 0.1), (0.66 * long, 0.92 * wide, 0.9 * tall)
        behind = x - 0.08 * long * self.rng.choice((-1, 1))
        self.add("car", (x, y, 0.18), body, ROUNDED, clearness=0.03, speed=speed)
        self.add("car", (behind, y, 0.1 * tall), cabin, (0.9, 0.5, 0.75), 0.03, 0.35, speed=speed)
        self.wheels("car", x, y, long, wide, 0.64, speed)

    def truck(self, x: float, y: float, speed: float) -> None:
        self.objects += 1
        long, tall, ahead = self.between(6, 9), self.between(2.8, 3.7), np.sign(speed)
        self.add("truck", (x - ahead, y, 0.9), (long - 2, 2.4, tall - 0.9), speed=speed)
        cab = (x + ahead * (long / 2 - 0.9), y, 0.4)
        self.add("truck", cab, (1.8, 2.2, 2.2), ROUNDED, speed=speed)
        self.wheels("truck", x, y, long, 2.3, 0.95, speed)

    def wheels(
        self, name: str, x: float, y: float, long: float, wide: float, size: float, speed: float
    ) -> None:
        for along, across in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            foot = x + along * 0.3 * long, y + across * (wide / 2 - 0.12), 0
            self.add(name, foot, (size, 0.22, size), WHEEL, speed=speed)
