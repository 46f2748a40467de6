"""Writes a ROS 2 bag that Humble and Jazzy both play."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.convert.converter import LATCH
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from pc_perception.cloud import Cloud
from pc_perception.io.bags import TF_TYPE, plain_link, typestore
from pc_perception.io.pointcloud2 import CLOUD_TYPE, describe_cloud
from pc_perception.io.recording import STATIC_TF, Frame, Transform
from pc_perception.io.records import to_records
from pc_perception.io.whole import check_free, written_whole

# Humble cannot parse a later one.
METADATA_VERSION: Final = 8
STORAGE_SUFFIXES = ".db3", ".mcap", ".zstd"


@contextmanager
def new_bag(path: Path, source: Path, overwrite: bool) -> Iterator["BagWriter"]:
    """A folder, or a lone file if it is named `.db3` or `.mcap`."""
    is_lone = path.suffix.lower() in (".db3", ".mcap")
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        check_free(path, overwrite)
        _check_replaceable(path, source, is_lone)
    path.parent.mkdir(parents=True, exist_ok=True)
    storage = StoragePlugin.MCAP if path.suffix.lower() == ".mcap" else StoragePlugin.SQLITE3
    with written_whole(path) as partial, plain_link(partial.parent) as beside:
        folder = beside / ("clouds" if partial.name != "clouds" else "bag")
        with Writer(folder, version=METADATA_VERSION, storage_plugin=storage) as writer:
            yield BagWriter(writer)
        (next(folder.glob(f"{folder.name}.*")) if is_lone else folder).replace(partial)


def _check_replaceable(path: Path, source: Path, is_lone: bool) -> None:
    if source.resolve().is_relative_to(path.resolve()):
        raise FileExistsError(f"{path} holds the input, which is never replaced")
    others = {each.name for each in path.glob("*") if each.suffix not in STORAGE_SUFFIXES}
    if not (path.is_file() if is_lone else others == {"metadata.yaml"}):
        raise FileExistsError(f"{path} is not a ROS 2 bag alone, so it is not replaced")


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._types = writer, typestore()
        self._connections: dict[str, Connection] = {}
        self._static: dict[str, Transform] = {}

    def declare(self, topic: str, kind: str, types: Typestore, is_latched: bool = False) -> None:
        if topic not in self._connections:
            # ROS 2's TF listeners hear no static transform that is not latched.
            qos = LATCH if is_latched or topic == STATIC_TF else ()
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=types, offered_qos_profiles=qos
            )

    def write(self, topic: str, time: int, serialised: bytes | memoryview) -> None:
        self._writer.write(self._connections[topic], time, serialised)

    def write_cloud(
        self, topic: str, frame: Frame, cloud: Cloud, packed_colour: np.ndarray | None = None
    ) -> None:
        records = to_records(cloud, packed_colour)
        outline = describe_cloud(cloud, records, self._types.types["sensor_msgs/msg/PointField"])
        header = self._header(frame.stamp, frame.frame_id)
        message = self._make(CLOUD_TYPE, header=header, data=records.view(np.uint8), **outline)
        self._write_message(topic, frame.time, message)

    def write_transforms(self, transforms: list[Transform]) -> None:
        for (topic, time), group in groupby(transforms, lambda each: (each.topic, each.time)):
            together = list(group)
            if topic == STATIC_TF:
                # A latched topic keeps only its last message, so that must hold them all.
                self._static |= {each.child: each for each in together}
                together = list(self._static.values())
            self._write_message(
                topic, time, self._make(TF_TYPE, list(map(self._stamped, together)))
            )

    def _write_message(self, topic: str, time: int, message: Any) -> None:
        self.declare(topic, message.__msgtype__, self._types)
        self.write(topic, time, self._types.serialize_cdr(message, message.__msgtype__))

    def _stamped(self, transform: Transform) -> Any:
        translation = self._make("geometry_msgs/msg/Vector3", *transform.translation)
        rotation = self._make("geometry_msgs/msg/Quaternion", *transform.rotation)
        return self._make(
            "geometry_msgs/msg/TransformStamped",
            self._header(transform.stamp, transform.parent),
            transform.child,
            self._make("geometry_msgs/msg/Transform", translation, rotation),
        )

    def _header(self, stamp: int, frame_id: str) -> Any:
        time = self._make("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))
        return self._make("std_msgs/msg/Header", time, frame_id)

    def _make(self, kind: str, *values: Any, **named: Any) -> Any:
        return self._types.types[kind](*values, **named)
