"""KITTI's raw drives and odometry sequences: the scans in order, with their times and poses."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from pc_perception.io.files import in_order

Value = TypeVar("Value")

SCAN_PERIOD = 0.1
EARTH_RADIUS = 6378137.0
# As the car was built. The calib.txt that comes with KITTI's images lacks the measured `Tr`.
LIDAR_TO_CAMERA = np.array([[0, -1, 0, 0], [0, 0, -1, -0.08], [1, 0, 0, -0.27], [0, 0, 0, 1]])


class Scan(NamedTuple):
    path: Path
    stamp: int
    """Nanoseconds: since 1970 in a raw drive, and since its start in an odometry sequence."""

    @property
    def seconds(self) -> float:
        return self.stamp / 1e9


def find_drive(folder: Path) -> list[Scan]:
    """The scans of the one raw drive or odometry sequence in `folder`."""
    scan_folders = list(_scan_folders(folder))
    if not scan_folders:
        raise FileNotFoundError(
            f"{folder} holds no cloud files, no bag, and no KITTI scans below it"
        )
    if len(scan_folders) > 1:
        listed = "".join(f"\n  {each}" for each in scan_folders)
        raise ValueError(f"{folder} holds several drives; name one of them:{listed}")
    paths = in_order(scan_folders[0].absolute().glob("[!.]*.bin"))
    return list(map(Scan, paths, _stamps(paths)))


def read_poses(scans: list[Scan]) -> np.ndarray | None:
    """The LiDAR's 4×4 pose at each scan, in a frame with z up. None if the drive has none."""
    paths = [scan.path for scan in scans]
    parents = paths[0].parents
    if parents[0].name == "velodyne":
        return _odometry_poses(paths, parents[1])
    return _raw_poses(paths, parents[2]) if parents[0].name == "data" else None


def read_calibration(path: Path, *names: str) -> np.ndarray:
    """As a 4×4 matrix: a rotation and a translation, given under one name or two."""
    entries = dict(line.partition(":")[::2] for line in _lines(path))
    try:
        parts = [np.array(entries[name].split(), float).reshape(3, -1) for name in names]
        return _homogeneous(np.hstack(parts))
    except (KeyError, ValueError) as error:
        raise ValueError(f"{path} has no valid {' and '.join(names)}") from error


def _scan_folders(folder: Path) -> Iterator[Path]:
    if any(folder.glob("*.bin")):
        yield folder
    else:
        for child in sorted(folder.glob("[!.]*/")):
            yield from _scan_folders(child)


def _stamps(scans: list[Path]) -> list[int]:
    folder = scans[0].parent
    is_raw = folder.name == "data"
    path = folder.parent / ("timestamps.txt" if is_raw else "times.txt")
    if folder.name not in ("data", "velodyne") or not path.exists():
        return [round(index * SCAN_PERIOD * 1e9) for index in range(len(scans))]
    return _for_each(
        scans, path, "time", _date if is_raw else lambda text: round(float(text) * 1e9)
    )


def _date(text: str) -> int:
    return int(np.datetime64(text, "ns").astype(np.int64))


def _odometry_poses(scans: list[Path], sequence: Path) -> np.ndarray | None:
    """SemanticKITTI keeps the camera's poses in the sequence, and KITTI beside `sequences`."""
    places = sequence / "poses.txt", sequence.parent.parent / "poses" / f"{sequence.name}.txt"
    path = next(filter(Path.exists, places), None)
    if path is None:
        return None
    calibration, to_camera = sequence / "calib.txt", LIDAR_TO_CAMERA
    if calibration.exists() and b"Tr" in calibration.read_bytes():
        to_camera = read_calibration(calibration, "Tr")
    cameras = _for_each(
        scans, path, "pose", lambda text: _homogeneous(np.array(text.split(), float).reshape(3, 4))
    )
    return np.linalg.inv(to_camera) @ np.array(cameras) @ to_camera


def _raw_poses(scans: list[Path], drive: Path) -> np.ndarray | None:
    """From GPS and IMU: x is east, y north, and the origin is where the drive starts."""
    from scipy.spatial.transform import Rotation

    calibration = drive.parent / "calib_imu_to_velo.txt"
    if not (calibration.exists() and (drive / "oxts" / "data").exists()):
        return None
    fixes = np.array([_fix(drive / "oxts" / "data" / f"{scan.stem}.txt") for scan in scans])
    latitude, longitude = np.radians(fixes[:, :2].T)
    radius = EARTH_RADIUS * np.cos(latitude[0])
    east, north = radius * longitude, radius * np.log(np.tan(np.pi / 4 + latitude / 2))
    places = np.column_stack([east, north, fixes[:, 2]])
    poses = np.tile(np.eye(4), (len(scans), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", fixes[:, 3:]).as_matrix()
    poses[:, :3, 3] = places - places[0]
    return poses @ np.linalg.inv(read_calibration(calibration, "R", "T"))


def _fix(path: Path) -> np.ndarray:
    """Latitude, longitude, altitude, roll, pitch and yaw."""
    try:
        return np.array(" ".join(_lines(path)).split()[:6], float).reshape(6)
    except ValueError as error:
        raise ValueError(f"{path} does not start with six numbers") from error


def _for_each(
    scans: list[Path], path: Path, what: str, parse: Callable[[str], Value]
) -> list[Value]:
    """Line n of the file belongs to the scan named n."""
    lines, values = _lines(path), []
    for scan in scans:
        try:
            if not (line := lines[int(scan.stem)]):
                raise ValueError("its line is blank")
            values.append(parse(line))
        except (IndexError, ValueError, OverflowError) as error:
            raise ValueError(f"{path} has no valid {what} for {scan.name}: {error}") from error
    return values


def _lines(path: Path) -> list[str]:
    text = path.read_text("utf-8-sig", errors="replace")
    return [line.strip() for line in text.strip().splitlines()]


def _homogeneous(rows: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, : rows.shape[1]] = rows
    return matrix
