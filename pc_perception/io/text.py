"""XYZ and CSV: a point on each line, as scanners, scripts and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pc_perception.cloud import Cloud
from pc_perception.io.limits import HEAD_BYTES, MOST_POINTS, count_lines
from pc_perception.io.records import KNOWN_NAMES, as_records, name_columns, our_name, to_columns

ENCODINGS = ("ascii",)
# A comma may also be a decimal mark, so it comes after those that cannot. None is any white space.
DELIMITERS = ";", "\t", ",", None
COMMENT_MARKS = "#", "//", "%"
NO_CONTENT = ' \t\r\n,;"\x1a'


class Table(NamedTuple):
    delimiter: str | None
    first_line: int
    width: int
    names: list[str] | None


def read_records(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        head = _lines(file.read(HEAD_BYTES))
        table = _find_table(head)
        if table.first_line < len(head):
            _check_end(file, table, path.stat().st_size)
        file.seek(0)
        if count_lines(file, 2 * MOST_POINTS) > MOST_POINTS + table.first_line:
            raise ValueError(f"it has more lines than the limit of {MOST_POINTS:,} points")
    if table.first_line == len(head):
        rows = np.empty((0, table.width))
    else:
        try:
            rows = _load(path, table, None)
        except ValueError:
            # Slower, but it takes decimal commas and empty cells.
            rows = _load(path, table, _number)
    if table.names is None:
        return name_columns(rows)
    return as_records(
        {name: rows[:, table.names.index(name)] for name in filter(None, table.names)}
    )


def write(path: Path, cloud: Cloud, encoding: str) -> None:
    """Readers of XYZ expect no header, and skip a comment."""
    records = as_records(to_columns(cloud, by_channel=True))
    mark, delimiter = ("", ",") if path.suffix.lower() == ".csv" else ("# ", " ")
    with path.open("wb") as file:
        file.write(f"{mark}{delimiter.join(records.dtype.names or ())}\n".encode())
        write_rows(file, records, delimiter)


def write_rows(file: BinaryIO, records: np.ndarray, delimiter: str) -> None:
    """Nine digits give every float32 back exactly."""
    kinds = [records.dtype[name].kind for name in records.dtype.names or ()]
    row = delimiter.join("%.9g" if kind == "f" else "%d" for kind in kinds) + "\n"
    for start in range(0, len(records), 1 << 16):
        file.write("".join(map(row.__mod__, records[start : start + (1 << 16)].tolist())).encode())


def _find_table(lines: list[str]) -> Table:
    """The first line that names x, y and z, or that is three or more numbers."""
    title = None
    for number, line in enumerate(lines):
        for delimiter in DELIMITERS:
            names = [our_name(cell) for cell in _cells(line.lstrip("#/% "), delimiter)]
            if {*"xyz"} <= set(names) and (table := _under(lines, number, names)):
                return table
        if _has_content(line) and (found := _as_numbers(line)):
            delimiter, width = found
            if delimiter and title and len(_cells(title, delimiter)) == width:
                raise ValueError(f"its header must name x, y and z, but is {title!r}")
            return Table(delimiter, number, width, None)
        title = line if _has_content(line) else title
    raise ValueError("it has no rows of x y z in UTF-8 text")


def _under(lines: list[str], header: int, names: list[str]) -> Table | None:
    """None if that line only mentions x, y and z, as a title may."""
    # CloudCompare may put the number of points on a line of its own.
    rows = (n for n, line in enumerate(lines) if _has_content(line) and not line.strip().isdigit())
    first = next((n for n in rows if n > header), len(lines))
    if len(used := [name for name in names if name in KNOWN_NAMES]) > len(set(used)):
        raise ValueError(f"two of its columns mean {max(used, key=used.count)}")
    known = [name if name in KNOWN_NAMES else "" for name in names]
    if first == len(lines):
        return Table(None, first, len(names), known)
    for delimiter in DELIMITERS:
        if len(_cells(lines[first], delimiter)) == len(names):
            return Table(delimiter, first, len(names), known)
    if len(used) == len(names):
        raise ValueError(f"line {first + 1} does not have the {len(names)} columns of the header")
    return None


def _as_numbers(line: str) -> tuple[str | None, int] | None:
    for delimiter in DELIMITERS:
        cells = _cells(line, delimiter)
        with suppress(ValueError):
            if len([_number(cell) for cell in cells[:3] if cell.strip()]) == 3:
                return delimiter, len(cells)
    return None


def _check_end(file: BinaryIO, table: Table, size: int) -> None:
    file.seek(max(size - HEAD_BYTES, 0))
    last = next(filter(_has_content, reversed(_lines(file.read()))), None)
    if last and len(_cells(last, table.delimiter)) < table.width:
        raise ValueError(f"it is cut short, or its last line is no point: {last[:80]!r}")


def _load(path: Path, table: Table, convert: Callable[[str], float] | None) -> np.ndarray:
    number, line = 0, ""

    def content() -> Iterator[str]:
        nonlocal number, line
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file):
                if number >= table.first_line and _has_content(line):
                    yield line

    is_used = [bool(name) for name in table.names] if table.names else [True] * table.width
    converters: Any = {column: convert if use else len for column, use in enumerate(is_used)}
    converters = {column: function for column, function in converters.items() if function}
    try:
        options: Any = {"delimiter": table.delimiter, "converters": converters, "quotechar": '"'}
        return np.loadtxt(content(), comments=None, ndmin=2, **options)
    except ValueError as error:
        wanted = f"{table.width} columns of numbers"
        raise ValueError(f"line {number + 1} is not {wanted}: {line.strip()[:80]!r}") from error


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").strip() or "nan")


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        # A unit belongs to the name before it.
        return re.sub(r"\s+([(\[])", r"\1", line).split()
    return next(csv.reader([line.replace("\0", "?")], delimiter=delimiter), [])


def _has_content(line: str) -> bool:
    return bool(start := line.lstrip(NO_CONTENT)) and not start.startswith(COMMENT_MARKS)


def _lines(content: bytes) -> list[str]:
    return re.split(r"\r\n|\r|\n", content.decode("utf-8-sig", errors="replace"))
