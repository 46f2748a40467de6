"""What a point can be: the class lists of the shipped models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class PointClass(NamedTuple):
    name: str
    colour: tuple[int, int, int]
    is_object: bool = False
    """Objects are counted, and get instance ids. The rest is background."""


UNLABELLED = PointClass("unlabelled", (0, 0, 0))

# SemanticKITTI's classes and colours, in its order.
STREET_CLASSES = (
    UNLABELLED,
    PointClass("car", (100, 150, 245), True),
    PointClass("bicycle", (100, 230, 245), True),
    PointClass("motorcycle", (30, 60, 150), True),
    PointClass("truck", (80, 30, 180), True),
    PointClass("other-vehicle", (0, 0, 255), True),
    PointClass("person", (255, 30, 30), True),
    PointClass("bicyclist", (255, 40, 200), True),
    PointClass("motorcyclist", (150, 30, 90), True),
    PointClass("road", (255, 0, 255)),
    PointClass("parking", (255, 150, 255)),
    PointClass("sidewalk", (75, 0, 75)),
    PointClass("other-ground", (175, 0, 75)),
    PointClass("building", (255, 200, 0)),
    PointClass("fence", (255, 120, 50)),
    PointClass("vegetation", (0, 175, 0)),
    PointClass("trunk", (135, 60, 0)),
    PointClass("terrain", (150, 240, 80)),
    PointClass("pole", (255, 240, 150)),
    PointClass("traffic-sign", (255, 0, 0)),
)

# S3DIS's classes, in its order. It counts every wall and floor as an instance too.
ROOM_CLASSES = (
    UNLABELLED,
    PointClass("ceiling", (0, 255, 0), True),
    PointClass("floor", (0, 0, 255), True),
    PointClass("wall", (0, 255, 255), True),
    PointClass("beam", (255, 255, 0), True),
    PointClass("column", (255, 0, 255), True),
    PointClass("window", (100, 100, 255), True),
    PointClass("door", (200, 200, 100), True),
    PointClass("table", (170, 120, 200), True),
    PointClass("chair", (255, 0, 0), True),
    PointClass("sofa", (200, 100, 100), True),
    PointClass("bookcase", (10, 200, 100), True),
    PointClass("board", (200, 200, 200), True),
    PointClass("clutter", (110, 110, 110), True),
)

STREET_LABEL = {point_class.name: label for label, point_class in enumerate(STREET_CLASSES)}
ROOM_LABEL = {point_class.name: label for label, point_class in enumerate(ROOM_CLASSES)}
# Grey for no object, then colours that stand out from it and from a dark background.
INSTANCE_PALETTE = np.random.default_rng(0).integers(70, 256, (256, 3), np.uint8)
INSTANCE_PALETTE[0] = 90


def instance_shade(instance: np.ndarray) -> np.ndarray:
    """Each id's row of `INSTANCE_PALETTE`."""
    return instance % (len(INSTANCE_PALETTE) - 1) + (instance > 0)


def palette(classes: Sequence[PointClass]) -> np.ndarray:
    """The colour of each label, to be indexed with `cloud.label`."""
    return np.array([point_class.colour for point_class in classes], np.uint8)


def object_labels(classes: Sequence[PointClass]) -> np.ndarray:
    """Whether each label is an object, to be indexed with `cloud.label`."""
    return np.array([point_class.is_object for point_class in classes])
