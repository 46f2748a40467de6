"""A KITTI drive, a folder of clouds or a ROS 1 bag, as a ROS 2 bag."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rosbags.convert.converter import generate_message_converter
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from tqdm import tqdm

from pc_perception.io.bag_frames import as_transforms
from pc_perception.io.bag_writer import BagWriter, new_bag
from pc_perception.io.bags import TF_TYPE, Topic, absolute_topic, open_bag
from pc_perception.io.pointcloud2 import CLOUD_TYPE
from pc_perception.io.recording import is_bag, open_recording
from pc_perception.offline.progress import Progress
from pc_perception.offline.settings import ConvertSettings


def convert(source: Path, out: Path, settings: ConvertSettings) -> None:
    (_convert_bag if source.exists() and is_bag(source) else _convert_files)(source, out, settings)


def _convert_files(source: Path, out: Path, settings: ConvertSettings) -> None:
    recording = open_recording(source, "", settings.frame, settings.fixed_frame)
    progress, clouds, poses = Progress(recording.frames(), len(recording.names)), 0, 0
    with new_bag(out, source, settings.overwrite) as bag:
        for frame in progress:
            cloud, poses = None, poses + len(frame.transforms)
            bag.write_transforms(frame.transforms)
            with progress.skipping_if_bad(frame):
                cloud, clouds = frame.read(), clouds + 1
            if cloud is not None:
                bag.write_cloud(absolute_topic(settings.topic.lstrip("~")), frame, cloud)
    print(f"Wrote {out}: {clouds:,} clouds on {settings.topic}, and {poses:,} poses on /tf.")
    progress.raise_if_any_was_bad()


def _convert_bag(source: Path, out: Path, settings: ConvertSettings) -> None:
    """With every topic. A type that ROS 2 lacks keeps its own definition."""
    bag = open_bag(source)
    if not (bag.topics and all(topic.is_ros1 for topic in bag.topics.values())):
        raise ValueError(f"{source} holds no ROS 1 messages; a ROS 2 bag needs no converting")
    types, total = get_typestore(Stores.ROS2_HUMBLE), sum(t.messages for t in bag.topics.values())
    with new_bag(out, source, settings.overwrite) as writer:
        copiers = {name: _copier(topic, types, writer) for name, topic in bag.topics.items()}
        for topic, time, data in tqdm(bag.messages(copiers), total=total, disable=None):
            try:
                copiers[topic.name](time, data)
            except OSError:
                raise
            except Exception as error:
                raise ValueError(f"a message on {topic.name} is damaged: {error}") from error
    print(f"Wrote {out}: {total:,} messages on {len(copiers)} topics.")


def _copier(topic: Topic, types: Typestore, writer: BagWriter) -> Callable[[int, bytes], None]:
    kind = topic.ros2_type
    if kind == TF_TYPE:
        return lambda time, data: writer.write_transforms(as_transforms(topic, time, data))
    own_types = get_typestore(Stores.EMPTY)
    try:
        own_types.register(get_types_from_msg(topic.definition, topic.type))
    except TypesysError as error:
        raise ValueError(f"the type of {topic.name} has no valid definition") from error
    types.register({k: v for k, v in own_types.fielddefs.items() if k not in types.fielddefs})
    writer.declare(topic.name, kind, types, topic.is_latched)
    to_ros2 = generate_message_converter(
        own_types, types, topic.type, kind, {}, src_is2=False, dst_is2=True
    )

    def copy(time: int, data: bytes) -> None:
        serialised = to_ros2(data)
        if kind == CLOUD_TYPE:
            # tf2 refuses a frame that starts with a slash.
            cloud: Any = types.deserialize_cdr(serialised, kind)
            cloud.header.frame_id = cloud.header.frame_id.lstrip("/")
            serialised = types.serialize_cdr(cloud, kind)
        writer.write(topic.name, time, serialised)

    return copy
