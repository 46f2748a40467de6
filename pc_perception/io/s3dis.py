"""S3DIS's layout: `Area_N/room/Annotations/class_N.txt`, one object to a file."""

from pathlib import Path

import numpy as np

from pc_perception.classes import ROOM_LABEL
from pc_perception.cloud import Cloud, concatenate

VALIDATION_AREA = "Area_5"


def find_rooms(root: Path) -> list[Path]:
    """The rooms of the data set, or of one of its areas."""
    patterns = "*/Annotations", "*/*/Annotations"
    return sorted(found.parent for pattern in patterns for found in root.absolute().glob(pattern))


def is_validation(room: Path) -> bool:
    return room.parent.name == VALIDATION_AREA


def read_room(room: Path) -> Cloud:
    objects = []
    for number, path in enumerate(sorted(room.glob("Annotations/*.txt")), start=1):
        try:
            rows = np.loadtxt(path, ndmin=2, usecols=range(6), encoding="utf-8-sig")
        except ValueError as error:
            raise ValueError(f"{path} is not rows of x y z r g b: {error}") from error
        # The 13-class benchmark counts stairs as clutter.
        label = ROOM_LABEL.get(path.stem.split("_")[0], ROOM_LABEL["clutter"])
        labels, instances = np.full(len(rows), label), np.full(len(rows), number)
        objects.append(Cloud(rows[:, :3], rgb=rows[:, 3:], label=labels, instance=instances))
    return concatenate(objects)
