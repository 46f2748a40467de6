"""What a run found, for its last lines."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud


class Summary:
    def __init__(self) -> None:
        self._clouds = self._points_in = self._points_out = 0
        self._points = Counter[int]()
        self._label_of_object: dict[tuple[int, int], int] = {}

    def add(self, before: Cloud, after: Cloud, is_tracked: bool) -> None:
        self._clouds += 1
        self._points_in += len(before)
        self._points_out += len(after)
        if after.label is not None and after.instance is not None:
            self._points.update(dict(enumerate(np.bincount(after.label).tolist())))
            firsts = np.flatnonzero(
                (np.diff(after.instance, prepend=0) != 0) & (after.instance > 0)
            )
            ids, labels = after.instance[firsts].tolist(), after.label[firsts].tolist()
            scope = 0 if is_tracked else self._clouds
            self._label_of_object |= {(scope, n): c for n, c in zip(ids, labels, strict=True)}

    def lines(self, out: object, classes: Sequence[PointClass]) -> list[str]:
        clouds = f"{self._clouds:,} clouds, " * (self._clouds != 1)
        lines = [f"Wrote {out}: {clouds}{self._points_out:,} points, from {self._points_in:,}."]
        objects = Counter(self._label_of_object.values())
        width = max((len(each.name) for each in classes), default=0)
        if present := (+self._points).most_common():
            lines.append(f"{'class':<{width}} {'points':>14} {'share':>7} {'objects':>8}")
        for label, points in present:
            name, _, is_object = classes[label]
            row = f"{name:<{width}} {points:14,} {points / self._points_out:7.1%}"
            lines.append(f"{row} {objects[label]:8,}" if is_object else row)
        return lines
