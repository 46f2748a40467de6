"""A file, a folder of files, a KITTI drive or a bag, as one sequence of clouds."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.drives import SCAN_PERIOD, find_drive, read_poses
from pc_perception.io.files import FORMATS, in_order, is_cloud_file, read_cloud
from pc_perception.io.limits import check_count
from pc_perception.io.pointcloud2 import decode

BAG_SUFFIXES = ".bag", ".mcap", ".db3"
MOVING_TF, STATIC_TF = "/tf", "/tf_static"
FILES_FRAME, FIXED_FRAME = "velodyne", "odom"
# In nanoseconds.
SAME_MOMENT = 1_000_000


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
    path: Path, topic: str = "", frame_id: str = "", fixed_frame: str = FIXED_FRAME
) -> Recording:
    """`topic` picks among a bag's. Files get `frame_id`, and a drive's poses `fixed_frame`."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if is_bag(path):
        return _bag(path, topic, frame_id)
    if path.is_file() and path.suffix.lower() not in FORMATS:
        raise ValueError(
            f"cannot read {path}: the formats are {', '.join((*FORMATS, *BAG_SUFFIXES))}"
        )
    paths, poses = _cloud_files(path) if path.is_dir() else [path], None
    stamps = [round(1e9 * SCAN_PERIOD * index) for index in range(len(paths))]
    if path.is_dir() and all(each.suffix == ".bin" for each in paths):
        drive = find_drive(path)
        paths, stamps = [scan.path for scan in drive], [scan.stamp for scan in drive]
        poses = read_poses(drive)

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


def _bag(path: Path, wanted: str, frame_id: str) -> Recording:
    # Its libraries take a while to import.
    from pc_perception.io.bags import CLOUD_TYPE, TF_TYPE, open_bag

    bag = open_bag(path)
    clouds = [name for name, t in bag.topics.items() if t.type == CLOUD_TYPE and t.messages]
    chosen = "/" + wanted.lstrip("/") if wanted else clouds[0] if len(clouds) == 1 else ""
    if not clouds:
        found = ", ".join(sorted({topic.type for topic in bag.topics.values()})) or "nothing"
        raise ValueError(f"{path} has no PointCloud2 messages, only {found}")
    if chosen not in clouds:
        raise ValueError(f"{path} has clouds on {', '.join(clouds)}; pick one with --input-topic")
    tf = [
        n for n, t in bag.topics.items() if n in (MOVING_TF, STATIC_TF) and t.ros2_type == TF_TYPE
    ]

    def frames() -> Iterator[Frame]:
        held, transforms, count = None, list[Transform](), 0
        for topic, time, data in bag.messages([chosen, *tf]):
            if topic.name != chosen:
                transforms += as_transforms(topic, time, data)
                continue
            if held:
                # A cloud's own pose is often recorded just before it.
                cut = sum(each.time < time - SAME_MOMENT for each in transforms)
                yield held._replace(transforms=transforms[:cut])
                transforms = transforms[cut:]
            held = _bag_frame(f"{count:06}", time, partial(topic.decoded, data), transforms)
            held, count = held._replace(frame_id=frame_id or held.frame_id), count + 1
        if held:
            yield held

    return Recording([f"{n:06}" for n in range(bag.topics[chosen].messages)], frames, is_bag=True)


def _bag_frame(name: str, time: int, message: Callable[[], Any], tf: list[Transform]) -> Frame:
    def read() -> Cloud:
        cloud = message()
        check_count(cloud.height * cloud.width)
        return decode(cloud)

    try:
        header = message().header
    except ValueError:
        return Frame(name, time, time, "", read, tf)
    return Frame(name, time, _nanoseconds(header), header.frame_id.lstrip("/"), read, tf)


def as_transforms(topic: Any, time: int, data: bytes) -> list[Transform]:
    """Those of one message of a bag."""
    return [
        Transform(
            topic.name,
            time,
            _nanoseconds(each.header),
            each.header.frame_id.lstrip("/"),
            each.child_frame_id.lstrip("/"),
            [getattr(each.transform.translation, axis) for axis in "xyz"],
            [getattr(each.transform.rotation, axis) for axis in "xyzw"],
        )
        for each in topic.decoded(data).transforms
    ]


def _nanoseconds(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec
