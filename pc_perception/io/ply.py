"""The vertices of a PLY file, with all their properties."""

from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply

from pc_perception.io.records import as_records


def read_records(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        vertices = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
    records = as_records({name: vertices["data"][name].ravel() for name in vertices["properties"]})
    if len(records) != vertices["length"]:
        raise ValueError(f"it holds {len(records)} of {vertices['length']} points")
    return records
