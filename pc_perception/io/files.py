"""Reads and writes a cloud in the format that the file's name implies."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.records import from_columns, our_name
from pc_perception.io.whole import written_whole

# Each module has `read_records`, `write` and `ENCODINGS`, of which the first is the default.
FORMATS = {
    ".pcd": "pcd",
    ".ply": "ply",
    ".xyz": "text",
    ".csv": "text",
    ".txt": "text",
    ".npy": "npy",
    ".bin": "float_rows",
}


def read_cloud(path: str | os.PathLike[str]) -> Cloud:
    """A `.pcd`, `.ply`, `.xyz`, `.csv`, `.txt` or `.npy`, or a `.bin` of KITTI or nuScenes."""
    path = Path(path).expanduser()
    fields = read_fields(path)
    with _naming(path):
        return to_cloud(fields)


def write_cloud(path: str | os.PathLike[str], cloud: Cloud, encoding: str | None = None) -> None:
    """In any format that `read_cloud` reads. One that would lose a field is refused.

    A PCD may be "binary", "binary_compressed" or "ascii", and a PLY the first or the last.
    """
    path = Path(path).expanduser()
    encoding = checked_encoding(path, encoding)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    with written_whole(path) as partial:
        _module(path, "write").write(partial, cloud, encoding)


def is_cloud_file(path: Path) -> bool:
    return path.suffix.lower() in FORMATS and not path.name.startswith(".") and not path.is_dir()


def in_order(paths: Iterable[Path]) -> list[Path]:
    """As people mean it: 2 before 10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def checked_encoding(path: Path, encoding: str | None) -> str:
    choices = _module(path, "write").ENCODINGS
    if encoding not in (None, *choices):
        raise ValueError(
            f"the encoding of a {path.suffix} is {' or '.join(choices)}, not {encoding}"
        )
    return encoding or choices[0]


def read_fields(path: Path) -> dict[str, np.ndarray]:
    """Under our names: `scalar_Class` becomes `label`, unless there is a `label` too."""
    module = _module(path, "read")
    with _naming(path):
        if path.stat().st_size == 0:
            raise ValueError("it is empty")
        records = module.read_records(path).ravel()
    names = sorted(records.dtype.names, key=lambda name: name.lower() == our_name(name))
    return {our_name(name): records[name] for name in names}


def to_cloud(fields: dict[str, np.ndarray]) -> Cloud:
    fields = dict(fields)
    if "instance" in fields:
        # A tool that writes -1 for none numbers its objects from 0.
        fields["instance"] = fields["instance"] + (fields["instance"] < 0).any()
    for name in fields.keys() & {"label", "instance"}:
        fields[name] = np.fmax(fields[name], 0)
    # A reader may give a view of read-only bytes.
    return from_columns({k: np.require(v, None, "W") for k, v in fields.items() if v.ndim == 1})


def _module(path: Path, action: str) -> ModuleType:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"cannot {action} {path}: the formats are {', '.join(FORMATS)}")
    # Their libraries take a while to import.
    return import_module(f"pc_perception.io.{FORMATS[path.suffix.lower()]}")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    # The parsers fail in many ways.
    except Exception as error:
        raise ValueError(f"cannot read {path}: {str(error) or repr(error)}") from error
