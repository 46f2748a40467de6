"""A random street along the x axis, with its road surface at z = 0."""

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.training.simulator.raycast import ELLIPSOID, SOLID
from pc_perception.training.simulator.scenery import Scenery

LANE_WIDTH = 3.2
PARKING_WIDTH = 2.2
# How far the ground reaches behind a sidewalk.
HINTERLAND = 60


def make_street(rng: np.random.Generator, length: float = 160) -> np.ndarray:
    """The solids of a street centred on the origin. The lane along y = 0 is left free."""
    scenery = Scenery(rng)
    scenery.add("road", (0, 0, -1), (length + 200, 200, 1))
    for side in (-1, 1):
        lanes = rng.choice(3, p=(0.5, 0.42, 0.08))
        for lane in range(1, lanes + 1):
            speed = -side * scenery.between(4, 10)
            for x in scenery.spaced(-length / 2, length / 2, 10, 80):
                vehicle = scenery.truck if scenery.chance(0.1) else scenery.car
                vehicle(x, side * lane * LANE_WIDTH, speed)
        start, edge = -length / 2, (lanes + 0.5) * LANE_WIDTH + scenery.between(0, 1.2)
        while start < length / 2:
            end = min(start + scenery.between(30, 110), length / 2 + 10)
            _Block(scenery, side, start, end).build(edge)
            start = end + scenery.between(6, 11)
    return np.array(scenery.solids, SOLID)


def turned_street(street: np.ndarray, yaw: float) -> np.ndarray:
    solids = street.copy()
    solids["centre"] = Rotation.from_euler("z", yaw).apply(street["centre"].copy())
    solids["yaw"] += yaw
    return solids


class _Block:
    """One side of the street, from one junction to the next. An `edge` is a distance from y = 0."""

    def __init__(self, scenery: Scenery, side: int, start: float, end: float) -> None:
        self.scenery, self.side, self.start, self.end = scenery, side, start, end
        self.between, self.chance, self.spaced = scenery.between, scenery.chance, scenery.spaced
        self.kerb = self.between(0.02, 0.14)
        # Mown grass is nearly as smooth as paving, and lies level with it.
        self.grass = 0.2 * self.between(0.25, 1) ** 2

    def build(self, edge: float) -> None:
        """From the road outwards."""
        is_open = self.chance(0.35)
        if self.chance(0.15 if is_open else 0.55):
            edge = self.parking(edge)
        for x in self.spaced(self.start, self.end, 8, 45):
            self.scenery.pole(x, self.side * (edge + self.between(0.3, 0.8)))
        if self.chance(0.6 if is_open else 0.3):
            edge = self.verge(edge)
        if self.chance(0.55 if is_open else 0.95):
            edge = self.sidewalk(edge)
        elif is_open and self.chance(0.3):
            self.scenery.guard_rail(self.start, self.end - self.start, self.side * (edge + 0.5))
        if is_open:
            self.open_land(edge)
            return
        x, garden = self.start, self.between(2, 12) * self.chance(0.75)
        while x < self.end:
            width = self.between(10, 28) if self.end - x > 34 else self.end - x
            self.plot(x, width, edge, garden * self.between(0.7, 1.3))
            x += width + 1e-6

    def ground(self, name: str, start: float, width: float, edge: float, depth: float) -> None:
        grass = self.grass * (name == "terrain")
        kerb = self.kerb * (self.between(0, 0.5) if name == "parking" else 1)
        top = max(kerb + grass * self.between(-0.2, 0.9), 0.003 + grass)
        foot = start + width / 2, self.side * (edge + depth / 2), -1
        self.scenery.add(name, foot, (width, depth, 1 + top), softness=grass)

    def parking(self, edge: float) -> float:
        if self.chance(0.5):
            self.ground("parking", self.start, self.end - self.start, edge, PARKING_WIDTH)
        for x in self.spaced(self.start + 2, self.end - 2, 5.2, self.between(8, 45)):
            y = edge + PARKING_WIDTH / 2 + self.between(0, 0.4)
            self.scenery.car(x, self.side * y, yaw=self.between(-0.05, 0.05))
        return edge + PARKING_WIDTH

    def verge(self, edge: float) -> float:
        """Grass with trees, which paths cross."""
        depth, x = self.between(0.8, 5), self.start
        while x < self.end:
            width, path = min(self.between(5, 50), self.end - x), self.between(1.5, 5)
            self.ground("terrain", x, width, edge, depth)
            self.ground("sidewalk", x + width, path, edge, depth)
            for place in self.spaced(x, x + width, 5, 25):
                grows = self.scenery.plant if depth > 3 and self.chance(0.4) else self.scenery.tree
                grows(place, self.side * (edge + depth / 2 + 0.2))
            x += width + path
        return edge + depth

    def sidewalk(self, edge: float) -> float:
        depth = 1.3 + 4 * self.between(0, 1) ** 2
        self.ground("sidewalk", self.start, self.end - self.start, edge, depth)
        for x in self.spaced(self.start, self.end, 3, 60):
            self.scenery.people(x, self.side * (edge + self.between(0.5, depth - 0.4)), self.kerb)
        for x in self.spaced(self.start, self.end, 8, 30) if depth > 3.3 else ():
            self.scenery.tree(x, self.side * (edge + 0.9))
        return edge + depth

    def open_land(self, edge: float) -> None:
        """A park, a field or a wood, with banks and undergrowth."""
        length, clear = self.end - self.start, 1 + 8 * self.between(0, 1) ** 2
        self.ground("terrain", self.start, length, edge, HINTERLAND)
        for x in self.spaced(self.start, self.end, 10, 90):
            long, wide, high = self.between(15, 50), self.between(6, 25), self.between(0.2, 1.2)
            foot = x, self.side * (edge + 0.45 * wide + self.between(0, 8)), -2 * high
            self.scenery.add("terrain", foot, (long, wide, 3 * high), ELLIPSOID, self.grass)
        for x in self.spaced(self.start, self.end, 0.5, self.between(2, 16)):
            self.scenery.plant(x, self.side * (edge + clear + 25 * self.between(0, 1) ** 2))
        for x in self.spaced(self.start, self.end, 1, 5) if self.chance(0.5) else ():
            depth = self.between(3, 12)
            self.scenery.scrub(x, self.side * (edge + clear + depth / 2), depth)
        if self.chance(0.3):
            self.border(self.start, length, edge + clear * self.between(0, 1))

    def plot(self, start: float, width: float, edge: float, garden: float) -> None:
        """A house with its front garden and its drive, or one that stands at the sidewalk."""
        drive = self.between(2.5, 6) * (width > 10 and self.chance(0.7 if garden else 0.3))
        if drive:
            paving = "sidewalk" if self.chance(0.7) else "parking"
            self.ground(paving, start, drive, edge, HINTERLAND)
            self.scenery.building(start, drive, self.side, edge + garden + self.between(3, 9))
            if self.chance(0.3):
                self.scenery.car(start + drive / 2, self.side * (edge + 2.8), yaw=np.pi / 2)
            elif self.chance(0.3):
                self.scenery.fence(start, drive, self.side * edge)
        start, width = start + drive, width - drive
        is_paved = not garden or self.chance(0.1)
        self.ground("sidewalk" if is_paved else "terrain", start, width, edge, HINTERLAND)
        if self.chance(0.9):
            gap = self.between(0, 0.3) * width * (garden > 0)
            self.scenery.building(start, width - gap, self.side, edge + garden + 0.5)
        if not is_paved:
            if self.chance(0.75):
                self.border(start, width, edge)
            for x in self.spaced(start, start + width, 1, self.between(2, 10)):
                self.scenery.plant(x, self.side * (edge + self.between(1.2, max(garden, 1.5))))

    def border(self, start: float, width: float, edge: float) -> None:
        """A fence, a hedge, or a hedge behind a fence."""
        has_fence = self.chance(0.5)
        if has_fence:
            self.scenery.fence(start, width, self.side * (edge + 0.1))
        if not has_fence or self.chance(0.35):
            self.scenery.hedge(start, width, self.side, edge + 0.3 * has_fence)
