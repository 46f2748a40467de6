"""Moves doors, windows, boards, columns and bookcases onto the walls of other rooms.

A data set has few of these, and a network soon knows each by the room that it is in.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pc_perception.classes import ROOM_LABEL
from pc_perception.cloud import Cloud
from pc_perception.training.augment import joined

WALL, COLUMN, CLUTTER = (ROOM_LABEL[name] for name in ("wall", "column", "clutter"))
SLABS = [ROOM_LABEL["floor"], ROOM_LABEL["ceiling"]]
FIXTURES = [ROOM_LABEL[name] for name in ("door", "window", "board", "column", "bookcase")]
LEAST_POINTS = 200


class Wall(NamedTuple):
    origin: np.ndarray
    axes: np.ndarray
    """Its rows point along the wall, out into the room, and up."""
    half_length: float
    height: float
    colour: np.ndarray

    def local(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.origin) @ self.axes.T


class Fixtures:
    def __init__(self, rooms: Iterable[Cloud]) -> None:
        by_label = defaultdict(list)
        for room in rooms:
            for label, fixture in _cut_out(room):
                by_label[label].append(fixture)
        self.by_class = list(by_label.values())

    def added_to(self, room: Cloud, count: int, rng: np.random.Generator) -> Cloud:
        walls = _flat_walls(room)
        for index in rng.permutation(len(walls))[: count if self.by_class else 0]:
            of_class = self.by_class[rng.integers(len(self.by_class))]
            room = _mounted(of_class[rng.integers(len(of_class))], walls[index], room, rng)
        return room


def _flat_walls(room: Cloud) -> list[Wall]:
    """`room` is centred on the origin, with its floor at 0."""
    assert room.instance is not None and room.rgb is not None
    walls = []
    for instance in np.unique(room.instance[room.label == WALL]):
        points = room.instance == instance
        xy, height = room.xyz[points, :2], room.xyz[points, 2].max()
        if len(xy) < LEAST_POINTS:
            continue
        out, along = np.linalg.eigh(np.cov(xy.T))[1].T
        out = -out * np.sign(out @ xy.mean(axis=0))
        face, (start, end) = np.median(xy @ out), np.quantile(xy @ along, (0, 1))
        if end - start > 1.2 and np.mean(np.abs(xy @ out - face) < 0.05) > 0.6:
            origin = np.append(face * out + (start + end) / 2 * along, 0)
            axes = np.array([[*along, 0], [*out, 0], [0, 0, 1]])
            colour = np.median(room.rgb[points], axis=0)
            walls.append(Wall(origin, axes, (end - start) / 2, height, colour))
    return walls


def _cut_out(room: Cloud) -> Iterable[tuple[int, Cloud]]:
    """Each fixture that is against a wall, followed by what it holds, along that wall's axes."""
    assert room.instance is not None and room.label is not None
    walls = _flat_walls(room)
    for instance in np.unique(room.instance[np.isin(room.label, FIXTURES)]) if walls else ():
        own = np.flatnonzero(room.instance == instance)
        nearest = np.argmin([np.abs(wall.local(room.xyz[own])[:, 1]).mean() for wall in walls])
        local = walls[nearest].local(room.xyz)
        low, high = local[own].min(axis=0), local[own].max(axis=0)
        if len(own) >= LEAST_POINTS and max(-low[1], high[1]) < 0.75:
            contents = ((low < local) & (local < high)).all(axis=1) & (room.label == CLUTTER)
            centred = replace(room, xyz=local - ((low[0] + high[0]) / 2, 0, 0))
            yield room.label[own[0]], centred[np.append(own, np.flatnonzero(contents))]


def _mounted(fixture: Cloud, wall: Wall, room: Cloud, rng: np.random.Generator) -> Cloud:
    assert fixture.label is not None and fixture.rgb is not None and room.label is not None
    xyz = fixture.xyz * rng.uniform((0.6, 0.6, 0.85), (1.35, 1.3, 1.15))
    xyz[:, 0] *= rng.choice((-1, 1)) * min(1, wall.half_length / np.abs(xyz[:, 0]).max())
    xyz[:, 0] += rng.uniform(-1, 1) * (wall.half_length - np.abs(xyz[:, 0]).max())
    if fixture.label[0] == COLUMN:
        xyz[:, 2] *= wall.height / xyz[:, 2].max()
        repainted = fixture.rgb * wall.colour / np.median(fixture.rgb, axis=0).clip(1)
        fixture = replace(fixture, rgb=repainted.clip(0, 255))
    elif xyz[:, 2].min() > 0.4:
        xyz[:, 2] += rng.uniform(-0.3, 0.3)
    xyz[:, 2] *= min(1, wall.height / xyz[:, 2].max())

    low, high = np.quantile(xyz, (0.005, 0.995), axis=0)
    low[1], high[1] = -0.4, max(high[1], 0.08)
    local = wall.local(room.xyz)
    hidden = ((low < local) & (local < high)).all(axis=1) & ~np.isin(room.label, SLABS)
    return joined([room[~hidden], replace(fixture, xyz=xyz @ wall.axes + wall.origin)])
