"""PCL's PCD format, in all three encodings."""

import re
import struct
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pypcd4

from pc_perception.cloud import Cloud
from pc_perception.io.limits import HEAD_BYTES, check_count, check_whole, count_lines
from pc_perception.io.records import to_columns
from pc_perception.io.text import write_rows

ENCODINGS = "binary", "binary_compressed", "ascii"


def read_records(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if not (end := re.search(rb"\nDATA\s.*\n", head)):
            raise ValueError("it has no header that ends in a DATA line")
        lines = head[: end.end()].decode("utf-8-sig", errors="replace").splitlines()
        header = _parsed([line.strip() for line in lines])
        check_count(header.points)
        file.seek(end.end())
        check_whole(header.points, _points_present(file, header, path.stat().st_size - end.end()))
        file.seek(end.end())
        if header.data != pypcd4.Encoding.ASCII:
            content = header.compose_header().encode() + file.read()
            return pypcd4.PointCloud.from_fileobj(BufferedReader(BytesIO(content))).pc_data
        # pypcd4 takes single spaces only, and many writers pad or end their rows with more.
        # Files say F 4 of map coordinates too, which must not be rounded unseen.
        layout = [(n, "f8" if n in "xyz" else kind) for n, kind, *_ in header.build_dtype().descr]
        records = np.loadtxt(file, layout, ndmin=1) if header.points else np.empty(0, layout)
    if len(records) != header.points:
        raise ValueError(f"it holds {len(records):,} points, not its header's {header.points:,}")
    return records


def write(path: Path, cloud: Cloud, encoding: str) -> None:
    columns = to_columns(cloud)
    if "rgb" in columns and encoding == "ascii":
        # As a float, which PCL's tools expect otherwise, it would not survive being printed.
        columns["rgb"] = columns["rgb"].view(np.uint32)
    kinds = [column.dtype for column in columns.values()]
    points = pypcd4.PointCloud.from_points(list(columns.values()), list(columns), kinds)
    if encoding != "ascii":
        points.save(path, pypcd4.Encoding(encoding))
        return
    # pypcd4 would round small values, and take four times as long.
    with path.open("wb") as file:
        file.write(points.metadata.compose_header(pypcd4.Encoding.ASCII).encode())
        write_rows(file, points.pc_data, " ")


def _parsed(lines: list[str]) -> pypcd4.MetaData:
    try:
        return pypcd4.MetaData.parse_header(lines)
    except ValueError as error:
        # pydantic's message runs over many lines.
        names = re.findall(r"^([a-z]+)[.\d]*$", str(error), re.MULTILINE)
        raise ValueError(f"its header has no valid {', '.join(names).upper() or error}") from error


def _points_present(file: BinaryIO, header: pypcd4.MetaData, size: int) -> int:
    if header.data == pypcd4.Encoding.ASCII:
        return count_lines(file, header.points)
    if header.data != pypcd4.Encoding.BINARY and header.points:
        packed, unpacked = struct.unpack("II", file.read(8).ljust(8, b"\0"))
        size = unpacked * min(max(size - 8, 0), packed) // max(packed, 1)
    return size // header.build_dtype().itemsize
