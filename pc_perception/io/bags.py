"""Reads ROS 1 bags, ROS 2 bags and MCAP files alike, with no ROS installed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

TF_TYPE = "tf2_msgs/msg/TFMessage"
OLD_TYPE_NAMES = {"tf/msg/tfMessage": TF_TYPE}


class Topic(NamedTuple):
    name: str
    type: str
    messages: int
    is_ros1: bool
    definition: str
    is_latched: bool

    @property
    def ros2_type(self) -> str:
        return OLD_TYPE_NAMES.get(self.type, self.type)

    def decoded(self, data: bytes) -> Any:
        """For the standard types only."""
        types = typestore(self.is_ros1)
        decode = types.deserialize_ros1 if self.is_ros1 else types.deserialize_cdr
        try:
            return decode(data, self.ros2_type)
        except Exception as error:
            raise ValueError(f"the message is damaged: {error}") from error


@cache
def typestore(is_ros1: bool = False) -> Typestore:
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    # Its store for ROS 1 lacks this one.
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    return types


@contextmanager
def plain_link(path: Path) -> Iterator[Path]:
    """rosbags gives SQLite a path as a URI, which a # or ? of the user's would cut short."""
    with TemporaryDirectory() as folder:
        link = Path(folder, "bag" + path.suffix.lower() * path.is_file())
        link.symlink_to(path.absolute())
        yield link


def open_bag(path: Path) -> "Bag":
    return McapBag(path) if path.is_file() and path.suffix.lower() == ".mcap" else Bag(path)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.topics = path, dict[str, Topic]()
        with self._naming_faults():
            # A topic has a channel for each of its publishers.
            for channel in self._channels():
                known = self.topics.get(channel.name)
                earlier = known.messages if known else 0
                self.topics[channel.name] = channel._replace(messages=earlier + channel.messages)

    def messages(self, names: Collection[str]) -> Iterator[tuple[Topic, int, bytes]]:
        """In order of the time at which each was recorded, which is in nanoseconds."""
        with self._naming_faults():
            for name, time, data in self._messages(names):
                yield self.topics[name], time, data

    def _channels(self) -> list[Topic]:
        with self._reader() as reader:
            is_ros1 = isinstance(reader, rosbag1.Reader)
            return [
                Topic(
                    absolute_topic(each.topic),
                    each.msgtype,
                    each.msgcount,
                    is_ros1,
                    each.msgdef.data,
                    bool(getattr(each.ext, "latching", False)),
                )
                for each in reader.connections
            ]

    def _messages(self, names: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        with self._reader() as reader:
            chosen = [each for each in reader.connections if absolute_topic(each.topic) in names]
            for connection, time, data in reader.messages(chosen):
                yield absolute_topic(connection.topic), time, data

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        is_ros1 = self.path.is_file() and self.path.suffix.lower() == ".bag"
        with (
            plain_link(self.path) as link,
            (rosbag1 if is_ros1 else rosbag2).Reader(link) as reader,
        ):
            yield reader

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        # The readers fail in many ways.
        except Exception as error:
            cause = " ".join(str(error).split()) or type(error).__name__
            raise ValueError(f"cannot read {self.path}, which may be cut short: {cause}") from error


class McapBag(Bag):
    """rosbags reads only those that ROS 2 wrote."""

    def _channels(self) -> list[Topic]:
        with self.path.open("rb") as file:
            summary = make_reader(file).get_summary()
        if summary is None or summary.statistics is None:
            raise ValueError("it has no summary; `mcap recover` adds one")
        counts = summary.statistics.channel_message_counts
        self._own_names = {channel.topic for channel in summary.channels.values()}
        return [
            Topic(
                absolute_topic(channel.topic),
                schema.name if "/msg/" in schema.name else schema.name.replace("/", "/msg/"),
                counts.get(number, 0),
                channel.message_encoding == "ros1",
                schema.data.decode(errors="replace"),
                channel.metadata.get("latching") == "1",
            )
            for number, channel in summary.channels.items()
            if channel.message_encoding in ("ros1", "cdr")
            and (schema := summary.schemas.get(channel.schema_id))
        ]

    def _messages(self, names: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        chosen = [name for name in self._own_names if absolute_topic(name) in names]
        with self.path.open("rb") as file:
            for _, channel, message in make_reader(file).iter_messages(chosen):
                yield absolute_topic(channel.topic), message.log_time, message.data


def absolute_topic(topic: str) -> str:
    return "/" + topic.lstrip("/")
