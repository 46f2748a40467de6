"""NumPy's own format: an array with named fields, or plain rows that start with x, y and z."""

import math
from pathlib import Path

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from pc_perception.cloud import Cloud
from pc_perception.io.limits import check_whole
from pc_perception.io.records import name_columns, to_records

ENCODINGS = ("binary",)
MOST_COLUMNS = 16


def read_records(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        is_old = read_magic(file) == (1, 0)
        shape, _, kind = (read_array_header_1_0 if is_old else read_array_header_2_0)(file)
        is_rows = len(shape) > 1 and 3 <= shape[-1] <= MOST_COLUMNS and kind.kind in "fiu"
        if not (is_rows or kind.names):
            raise ValueError(f"its array of {kind} {shape} is not rows of x y z")
        width = shape[-1] if is_rows else 1
        present = (path.stat().st_size - file.tell()) // (width * kind.itemsize)
        check_whole(math.prod(shape) // width, present)
    array = np.load(path)
    return name_columns(array.reshape(-1, width)) if is_rows else array


def write(path: Path, cloud: Cloud, encoding: str) -> None:
    with path.open("wb") as file:
        np.save(file, to_records(cloud))
