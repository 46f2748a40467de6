"""Checks that refuse a file before its points are read."""

from typing import BinaryIO

import numpy as np

MOST_POINTS = 50_000_000
# No format's header is longer.
HEAD_BYTES = 1 << 16


def check_count(points: int) -> None:
    if points > MOST_POINTS:
        raise ValueError(f"it has {points:,} points, and the limit is {MOST_POINTS:,}")


def check_whole(claimed: int, present: int) -> None:
    check_count(claimed)
    if present < claimed:
        raise ValueError(f"it is cut short, and holds {present:,} of {claimed:,} points")


def count_lines(file: BinaryIO, enough: int) -> int:
    """From the file's position on, up to `enough`. A last line that breaks off does not count."""
    first, lines, tail = None, 0, b""
    while lines < enough and (block := file.read(1 << 20)):
        first = first or block.partition(b"\n")[0]
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        tail = (tail[-HEAD_BYTES:] + block[-HEAD_BYTES:]).rpartition(b"\n")[2]
    return lines + bool(first and len(tail.split()) >= len(first.split()))
