"""Repeats calls, and prints what they took."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from statistics import median
from typing import Any, TypeVar

Item = TypeVar("Item")

# Long enough for another library's threads to stop spinning.
BREATHER = 0.03


def for_about(seconds: float, items: Sequence[Item]) -> Iterator[Item]:
    """The items, round and round, and at least one."""
    end = time.perf_counter() + seconds
    for item in cycle(items):
        yield item
        if time.perf_counter() > end:
            return


def race(
    rivals: Mapping[str, Callable[[Any], Any]], items: Sequence[Any], seconds: float
) -> dict[str, float]:
    """Each one's median seconds. They take turns, so that a change in the load hits them alike."""
    taken: dict[str, list[float]] = {name: [] for name in rivals}
    for call in rivals.values():
        call(items[0])
    for item in for_about(seconds, items):
        for name, call in rivals.items():
            time.sleep(BREATHER)
            start = time.perf_counter()
            call(item)
            taken[name].append(time.perf_counter() - start)
    return {name: median(each) for name, each in taken.items()}


class Table:
    """Markdown, a row at a time. The columns are as wide as their titles."""

    def __init__(self, title: str, *columns: str) -> None:
        self._widths = [len(column) for column in columns]
        print(f"\n{title}\n")
        self.row(*columns)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells: object) -> None:
        padded = (_cell(cell, width) for cell, width in zip(cells, self._widths, strict=True))
        print("|", " | ".join(padded), "|", flush=True)


def by_stage(milliseconds: Mapping[str, float]) -> str:
    return ", ".join(f"{stage} {value:.0f}" for stage, value in milliseconds.items())


def _cell(value: object, width: int) -> str:
    if isinstance(value, float):
        return f"{value:{width},.{0 if value >= 20 else 1 if value >= 5 else 2}f}"
    return f"{value:{width},}" if isinstance(value, int) else f"{value!s:{width}}"
