"""A file, a folder of files, a KITTI drive or a bag, as one sequence of clouds."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.drives import SCAN_PERIOD, find_drive, read_poses
from pc_perception.io.files import FORMATS, in_order, is_cloud_file, read_cloud

BAG_SUFFIXES = ".bag", ".mcap", ".db3"
MOVING_TF, STATIC_TF = "/tf", "/tf_static"
FILES_FRAME, FIXED_FRAME = "velodyne", "odom"


class Transform(NamedTuple):
    topic: str
    time: int
    """When it was recorded. Times and stamps are in nanoseconds."""
    stamp: int
    parent: str
    child: str
    translation: list[float]
    rotation: list[float]


class Frame(NamedTuple):
    name: str
    time: int
    stamp: int
    frame_id: str
    read: Callable[[], Cloud]
    """Apart from the rest, so that a bad cloud does not end the sequence."""
    transforms: list[Transform]
    """Those that were recorded up to the next frame."""
    pose: np.ndarray | None = None


class Recording(NamedTuple):
    names: list[str]
    """Of its frames."""
    frames: Callable[[], Iterator[Frame]]
    is_bag: bool = False


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists()
    return path.suffix.lower() in BAG_SUFFIXES


def open_recording(
    path: Path,
    topic: str = "",
    frame_id: str = "",
    fixed_frame: str = FIXED_FRAME,
    preferred_topic: str = "",
) -> Recording:
    """Files get `frame_id`, and a drive's poses `fixed_frame`.

    A bag must have `topic`, if that is given. Otherwise `preferred_topic` picks among several.
    """
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if is_bag(path):
        # Its libraries take a while to import.
        from pc_perception.io.bag_frames import bag_recording

        return bag_recording(path, topic, preferred_topic, frame_id)
    if path.is_file() and path.suffix.lower() not in FORMATS:
        raise ValueError(
            f"cannot read {path}: the formats are {', '.join((*FORMATS, *BAG_SUFFIXES))}"
        )
    paths, poses = _cloud_files(path) if path.is_dir() else [path], None
    stamps = [round(1e9 * SCAN_PERIOD * index) for index in range(len(paths))]
    if path.is_dir() and all(each.suffix == ".bin" for each in paths):
        drive = find_drive(path)
        paths, stamps = [scan.path for scan in drive], [scan.stamp for scan in drive]
        try:
            poses = read_poses(drive)
        except (OSError, ValueError) as error:
            logging.getLogger(__name__).warning("going on without poses: %s", error)

    def frames() -> Iterator[Frame]:
        for index, (file, stamp) in enumerate(zip(paths, stamps, strict=True)):
            frame = Frame(
                file.name, stamp, stamp, frame_id or FILES_FRAME, partial(read_cloud, file), []
            )
            yield frame if poses is None else _posed(frame, poses[index], fixed_frame)

    return Recording([file.name for file in paths], frames)


def _cloud_files(folder: Path) -> list[Path]:
    """A `.txt` is more often a note than a cloud."""
    paths = list(filter(is_cloud_file, folder.iterdir()))
    if any(path.suffix.lower() != ".txt" for path in paths) or any(folder.glob("*/**/*.bin")):
        paths = [path for path in paths if path.suffix.lower() != ".txt"]
    return in_order(paths)


def _posed(frame: Frame, pose: np.ndarray, fixed_frame: str) -> Frame:
    from scipy.spatial.transform import Rotation

    where = pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    transform = Transform(MOVING_TF, frame.time, frame.stamp, fixed_frame, frame.frame_id, *where)
    return frame._replace(
        pose=pose, transforms=[transform] * (fixed_frame not in ("", frame.frame_id))
    )
