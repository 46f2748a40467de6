"""`.bin` scans: float32 rows of x, y, z and intensity for KITTI, and with the ring for nuScenes."""

from pathlib import Path

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.limits import check_count

ENCODINGS = ("binary",)
NAMES = "x", "y", "z", "intensity", "ring"


def read_records(path: Path) -> np.ndarray:
    columns = 5 if _is_named_for_nuscenes(path) or _has_rings(path) else 4
    points, rest = divmod(path.stat().st_size, 4 * columns)
    check_count(points)
    if rest:
        raise ValueError(f"it is cut short, or is not rows of {columns} float32 values")
    return np.fromfile(path, [(name, "<f4") for name in NAMES[:columns]])


def write(path: Path, cloud: Cloud, encoding: str) -> None:
    if lost := cloud.arrays().keys() - {"xyz", "intensity"}:
        raise ValueError(f"a .bin cannot hold {', '.join(sorted(lost))}; a .pcd or .ply can")
    rows = np.zeros((len(cloud), 5 if _is_named_for_nuscenes(path) else 4), "<f4")
    rows[:, :3], rows[:, 3] = cloud.xyz, 0 if cloud.intensity is None else cloud.intensity
    rows.tofile(path)


def _is_named_for_nuscenes(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def _has_rings(path: Path) -> bool:
    """A renamed nuScenes scan would otherwise be read askew, one time in four without an error."""
    start = np.fromfile(path, "<f4", 1000)
    is_whole = start == np.floor(start)
    return len(start) == 1000 and bool(is_whole[4::5].all() and not is_whole[::5].all())
