"""The clouds of one of a bag's topics, each with the transforms that go with it."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from pc_perception.cloud import Cloud
from pc_perception.io.bags import TF_TYPE, Topic, absolute_topic, open_bag
from pc_perception.io.limits import check_count
from pc_perception.io.pointcloud2 import CLOUD_TYPE, decode
from pc_perception.io.recording import MOVING_TF, STATIC_TF, Frame, Recording, Transform

# In nanoseconds.
SAME_MOMENT = 1_000_000


def bag_recording(path: Path, wanted: str, preferred: str, frame_id: str) -> Recording:
    bag = open_bag(path)
    clouds = [name for name, t in bag.topics.items() if t.type == CLOUD_TYPE and t.messages]
    if not clouds:
        found = ", ".join(sorted({topic.type for topic in bag.topics.values()})) or "nothing"
        raise ValueError(f"{path} has no PointCloud2 messages, only {found}")
    chosen = clouds[0] if len(clouds) == 1 and not wanted else absolute_topic(wanted or preferred)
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
            held = _bag_frame(f"{count:06}", time, cache(partial(topic.decoded, data)), transforms)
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


def as_transforms(topic: Topic, time: int, data: bytes) -> list[Transform]:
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
