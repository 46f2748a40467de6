"""Reads and writes a cloud in the format that the file's name implies."""

import os
from pathlib import Path

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.io.records import from_records, to_records


def read_cloud(path: str | os.PathLike[str]) -> Cloud:
    """A KITTI `.bin`, a nuScenes `.pcd.bin`, or a `.npy` that `write_cloud` made."""
    path = Path(path)
    name = path.name.lower()
    if name.endswith(".bin"):
        return kitti.read_scan(path, columns=5 if name.endswith(".pcd.bin") else 4)
    if name.endswith(".npy"):
        return from_records(np.load(path))
    raise ValueError(f"cannot read {path}: the formats are .bin, .pcd.bin and .npy")


def write_cloud(path: str | os.PathLike[str], cloud: Cloud) -> None:
    """A `.npy` of named fields, which keeps everything that the cloud holds."""
    path = Path(path)
    if path.suffix.lower() != ".npy":
        raise ValueError(f"cannot write {path}: the format is .npy")
    with path.open("wb") as file:
        np.save(file, to_records(cloud))
