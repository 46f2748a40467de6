"""Reads and writes a cloud in the format that the file's name implies."""

import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.io.records import as_records, from_records, to_records

# What labelling tools call our fields.
SYNONYMS = {"class": "label", "classification": "label", "semantic": "label", "object": "instance"}


def read_cloud(path: str | os.PathLike[str]) -> Cloud:
    """A `.pcd`, a `.ply`, a KITTI `.bin`, a nuScenes `.pcd.bin`, or a `.npy` of ours."""
    path = Path(path)
    name = path.name.lower()
    if name.endswith(".bin"):
        return kitti.read_scan(path, columns=5 if name.endswith(".pcd.bin") else 4)
    if name.endswith(".npy"):
        return from_records(np.load(path))
    if not name.endswith((".pcd", ".ply")):
        raise ValueError(f"cannot read {path}: the formats are .pcd, .ply, .bin, .pcd.bin and .npy")
    return to_cloud(read_fields(path))


def write_cloud(path: str | os.PathLike[str], cloud: Cloud) -> None:
    """A `.npy` of named fields, which keeps everything that the cloud holds."""
    check_writable(Path(path))
    path = Path(path).resolve()
    # The file appears whole or not at all.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        np.save(partial := Path(folder, "cloud.npy"), to_records(cloud))
        partial.replace(path)


def check_writable(path: Path) -> None:
    if path.suffix.lower() != ".npy":
        raise ValueError(f"cannot write {path}: the format is .npy")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")


def read_fields(path: Path) -> dict[str, np.ndarray]:
    """The fields of a PCD or PLY file, under our names: `scalar_Class` becomes `label`."""
    extension = path.name.lower()[-3:]
    # Their libraries take a while to import, and a node needs neither.
    reader = import_module(f"pc_perception.io.{extension}")
    try:
        records = reader.read_records(path).ravel()
    except OSError:
        raise
    # The parsers fail in many ways.
    except Exception as error:
        raise ValueError(f"cannot read {path} as {extension.upper()}: {error}") from error
    fields = {name.lower().removeprefix("scalar_"): records[name] for name in records.dtype.names}
    if missing := [name for name in "xyz" if name not in fields]:
        raise ValueError(f"{path} has no field {missing[0]}")
    return {SYNONYMS.get(name, name): column for name, column in fields.items()} | fields


def to_cloud(fields: dict[str, np.ndarray]) -> Cloud:
    fields = dict(fields)
    if "instance" in fields:
        # A tool that writes -1 for none numbers its objects from 0.
        fields["instance"] = fields["instance"] + (fields["instance"] < 0).any()
    for name in fields.keys() & {"label", "instance"}:
        fields[name] = np.fmax(fields[name], 0)
    return from_records(as_records(fields))
