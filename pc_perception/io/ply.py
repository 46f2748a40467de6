"""The vertices of a PLY file, with all their properties.

trimesh cannot open the PLY files that PCL writes, and plyfile is under the GPL.
"""

import re
from pathlib import Path

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.limits import HEAD_BYTES, check_count, check_whole, count_lines
from pc_perception.io.records import as_records, to_columns
from pc_perception.io.text import write_rows

ENCODINGS = "binary", "ascii"
# PLY's other names for them, such as `float32`, are NumPy's too.
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}


def read_records(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        if not (header := re.search(rb"(?s)ply\s(.*?)\nend_header.*?\n", file.read(HEAD_BYTES))):
            raise ValueError("it has no PLY header")
        encoding, count, layout = _vertices(header[1].decode(errors="replace"))
        check_count(count)
        file.seek(header.end())
        if encoding != "ascii" or count == 0:
            check_whole(count, (path.stat().st_size - header.end()) // layout.itemsize)
            return np.fromfile(file, layout, count)
        check_whole(count, count_lines(file, count))
        file.seek(header.end())
        # As doubles, because files say `float` of map coordinates, and `uchar` of 255.0.
        rows = np.loadtxt(filter(bytes.strip, file), max_rows=count, ndmin=2)
    check_whole(count, len(rows))
    if rows.shape[1] != len(names := layout.names or ()):
        raise ValueError(f"its rows have {rows.shape[1]} values, and its header {len(names)}")
    return as_records(dict(zip(names, rows.T, strict=True)))


def write(path: Path, cloud: Cloud, encoding: str) -> None:
    columns = to_columns(cloud, by_channel=True)
    for name, column in columns.items():
        # Open3D skips a `uint`.
        if column.dtype == np.uint32 and column.max(initial=0) < 2**31:
            columns[name] = column.view(np.int32)
    names = {np.dtype(kind): name for name, kind in TYPES.items()}
    header = [
        "ply",
        f"format {'ascii' if encoding == 'ascii' else 'binary_little_endian'} 1.0",
        f"element vertex {len(cloud)}",
        *(f"property {names[column.dtype]} {name}" for name, column in columns.items()),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        if encoding == "ascii":
            write_rows(file, as_records(columns), " ")
        else:
            file.write(as_records(columns).data)


def _vertices(header: str) -> tuple[str, int, np.dtype]:
    """The encoding, their number and their layout."""
    encoding = re.search(r"^format\s+(\w+)", header, re.MULTILINE)
    elements = [each.split("\n") for each in re.split(r"\nelement\s+", header)[1:]]
    # An empty element takes no room.
    elements = [each for each in elements if not re.fullmatch(r"(?!vertex)\S+\s+0\s*", each[0])]
    if not (encoding and elements and (count := re.match(r"vertex\s+(\d+)", elements[0][0]))):
        raise ValueError("its header must give a format, and then the vertices")
    properties = [line.split()[1:] for line in elements[0] if line.startswith("property")]
    if not properties or any(len(each) != 2 for each in properties):
        raise ValueError("its vertices must have properties that are single numbers")
    layout = np.dtype([(name, TYPES.get(kind, kind)) for kind, name in properties])
    return encoding[1], int(count[1]), layout.newbyteorder(">" if "big" in encoding[1] else "<")
