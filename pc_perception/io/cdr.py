"""Reads a serialised PointCloud2 in place. rclpy would copy its points, slowly."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

# Far more than any driver writes. Reading millions would stall a node.
MOST_FIELDS = 4096


@dataclass
class Field:
    name: str
    offset: int
    datatype: int
    count: int


class CloudMessage(NamedTuple):
    sec: int
    nanosec: int
    frame_id: str
    height: int
    width: int
    fields: list[Field]
    is_bigendian: int
    point_step: int
    row_step: int
    data: memoryview


def read_cloud_message(serialised: bytes) -> CloudMessage:
    cdr = _Reader(serialised)
    outline = cdr.number("i"), cdr.number("I"), cdr.text(), cdr.number("I"), cdr.number("I")
    if (count := cdr.number("I")) > MOST_FIELDS:
        raise ValueError(f"the message claims {count:,} fields")
    fields = [cdr.field() for _ in range(count)]
    steps = cdr.number("B"), cdr.number("I"), cdr.number("I")
    return CloudMessage(*outline, fields, *steps, cdr.sequence())


class _Reader:
    """Four bytes give the byte order. After them, each number is aligned to its own size."""

    def __init__(self, serialised: bytes) -> None:
        self._order = "<" if int.from_bytes(serialised[:2], "big") & 1 else ">"
        self._body, self._place = memoryview(serialised)[4:], 0

    def number(self, code: str) -> int:
        size = struct.calcsize(code)
        self._place += -self._place % size
        return struct.unpack(self._order + code, self._take(size))[0]

    def sequence(self) -> memoryview:
        return self._take(self.number("I"))

    def text(self) -> str:
        return str(self.sequence()[:-1], "utf-8")

    def field(self) -> Field:
        return Field(self.text(), *map(self.number, "IBI"))

    def _take(self, size: int) -> memoryview:
        start, self._place = self._place, self._place + size
        if self._place > len(self._body):
            raise ValueError("the serialised message is cut short")
        return self._body[start : self._place]
