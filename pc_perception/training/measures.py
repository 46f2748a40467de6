"""How good labels are. docs/benchmarks.md defines each measure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pc_perception.classes import STREET_CLASSES, STREET_LABEL, PointClass, object_labels
from pc_perception.cloud import Cloud

MIN_CLASS_POINTS = 500
MIN_SEGMENT_POINTS = 50
# Data sets draw the lines between street classes differently, but agree on these.
STREET_GROUPS = {
    "vehicle": ("car", "truck", "other-vehicle"),
    "person": ("person",),
    "ground": ("road", "parking", "sidewalk", "other-ground"),
    "structure": ("building", "fence", "pole", "traffic-sign"),
    "nature": ("vegetation", "trunk", "terrain"),
}


class Segments(NamedTuple):
    """A segment is the points that share a label and an instance."""

    label: np.ndarray
    size: np.ndarray
    has_id: np.ndarray
    best_iou: np.ndarray
    """With any segment of its class on the other side."""
    best_object_iou: np.ndarray
    """The same, but points with no id, which may be a segment for PQ, are no object."""


class SegmentationScore:
    """SemanticKITTI's IoU and panoptic quality, and JSNet's object measures, in per cent."""

    def __init__(self, classes: Sequence[PointClass]) -> None:
        self.classes = classes
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.matched_iou, self.matches, self.mistakes = np.zeros((3, len(classes)))
        self.true_objects, self.found_objects, self.right_objects = np.zeros((3, len(classes)))
        self.coverage, self.weighted_coverage, self.clouds_with = np.zeros((3, len(classes)))

    def add(self, predicted: Cloud, truth: Cloud) -> None:
        assert truth.label is not None and predicted.label is not None
        known = truth.label > 0
        np.add.at(self.confusion, (truth.label[known], predicted.label[known]), 1)
        true, found = _compared(truth[known], predicted[known])
        self.matches += self._sum(true, true.best_iou > 0.5)
        self.matched_iou += self._sum(true, true.best_iou * (true.best_iou > 0.5))
        for each in true, found:
            self.mistakes += self._sum(
                each, (each.best_iou <= 0.5) & (each.size >= MIN_SEGMENT_POINTS)
            )

        objects, points = self._sum(true, true.has_id), self._sum(true, true.has_id * true.size)
        covered = true.best_object_iou
        self.true_objects += objects
        self.found_objects += self._sum(found, found.has_id)
        self.right_objects += self._sum(true, covered >= 0.5)
        self.coverage += _ratio(self._sum(true, covered), objects)
        self.weighted_coverage += _ratio(self._sum(true, covered * true.size), points)
        self.clouds_with += objects > 0

    def per_class(self) -> dict[str, dict[str, float]]:
        points = self.confusion.sum(axis=1)
        recognition = _ratio(self.matches, self.matches + self.mistakes / 2)
        segmentation = _ratio(self.matched_iou, self.matches)
        shares = {
            "IoU": _iou(self.confusion),
            "PQ": segmentation * recognition,
            "SQ": segmentation,
            "RQ": recognition,
        }
        of_objects = {
            "Cov": _ratio(self.coverage, self.clouds_with),
            "WCov": _ratio(self.weighted_coverage, self.clouds_with),
            "Prec": _ratio(self.right_objects, self.found_objects),
            "Rec": _ratio(self.right_objects, self.true_objects),
        }
        is_object = object_labels(self.classes)
        return {
            each.name: {"points": int(points[label])}
            | {name: 100 * share[label] for name, share in shares.items()}
            | {name: 100 * share[label] for name, share in of_objects.items() if is_object[label]}
            for label, each in enumerate(self.classes)
            if label > 0
        }

    def summary(self) -> dict[str, float]:
        rows = self.per_class().values()

        def mean_of_present(name: str) -> float:
            return _mean([r[name] for r in rows if name in r and r["points"] >= MIN_CLASS_POINTS])

        def mean_of_all(name: str) -> float:
            return _mean([row[name] for row in rows])

        summary = {
            "mIoU": mean_of_present("IoU"),
            f"{len(rows)}-class mIoU": mean_of_all("IoU"),
            "point accuracy": 100 * self.confusion.trace() / max(self.confusion.sum(), 1),
        }
        if self.classes == STREET_CLASSES:
            summary["group mIoU"] = self._group_miou()
        summary |= {f"{len(rows)}-class {name}": mean_of_all(name) for name in ("PQ", "SQ", "RQ")}
        return summary | {
            f"m{name}": mean_of_present(name) for name in ("Cov", "WCov", "Prec", "Rec")
        }

    def _sum(self, segments: Segments, values: np.ndarray) -> np.ndarray:
        return np.bincount(segments.label, values, len(self.classes))

    def _group_miou(self) -> float:
        """Classes outside the groups count as unlabelled."""
        group_of = np.zeros(len(self.classes), int)
        for group, names in enumerate(STREET_GROUPS.values(), start=1):
            group_of[[STREET_LABEL[name] for name in names]] = group
        membership = np.eye(len(STREET_GROUPS) + 1)[group_of]
        confusion = membership.T @ self.confusion @ membership
        confusion[0] = 0
        return 100 * _mean(_iou(confusion)[confusion.sum(axis=1) >= MIN_CLASS_POINTS].tolist())


def _compared(truth: Cloud, predicted: Cloud) -> tuple[Segments, Segments]:
    (true, true_of), (found, found_of) = _segments(truth), _segments(predicted)
    pairs, overlap = np.unique(true_of << 32 | found_of, return_counts=True)
    left, right = np.divmod(pairs, 1 << 32)
    iou = overlap / (true.size[left] + found.size[right] - overlap)
    iou *= true.label[left] == found.label[right]
    object_iou = iou * true.has_id[left] * found.has_id[right]
    for segments, index in (true, left), (found, right):
        np.maximum.at(segments.best_iou, index, iou)
        np.maximum.at(segments.best_object_iou, index, object_iou)
    return true, found


def _segments(cloud: Cloud) -> tuple[Segments, np.ndarray]:
    assert cloud.label is not None and cloud.instance is not None
    keys = cloud.label.astype(np.int64) << 32 | cloud.instance
    distinct, segment_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    label, instance = np.divmod(distinct, 1 << 32)
    return Segments(label, sizes, instance > 0, *np.zeros((2, len(sizes)))), segment_of


def _iou(confusion: np.ndarray) -> np.ndarray:
    hits = confusion.diagonal()
    return _ratio(hits, confusion.sum(axis=0) + confusion.sum(axis=1) - hits)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def _mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)
