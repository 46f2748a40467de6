"""How good labels are. docs/benchmarks.md defines each measure."""

from collections.abc import Sequence

import numpy as np

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud

MIN_CLASS_POINTS = 500
MIN_SEGMENT_POINTS = 50


class SegmentationScore:
    """IoU and panoptic quality as SemanticKITTI defines them, pooled over clouds, in per cent."""

    def __init__(self, classes: Sequence[PointClass]) -> None:
        self.classes = classes
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.matched_iou, self.matches, self.mistakes = np.zeros((3, len(classes)))

    def add(self, predicted: Cloud, truth: Cloud) -> None:
        """A segment is the points that share a label and an instance."""
        assert truth.label is not None
        known = truth.label > 0
        true_labels, true_of, true_sizes = _segments(truth[known])
        labels, segment_of, sizes = _segments(predicted[known])
        np.add.at(self.confusion, (true_labels[true_of], labels[segment_of]), 1)

        pairs, overlap = np.unique(true_of * len(labels) + segment_of, return_counts=True)
        true, found = np.divmod(pairs, len(labels))
        iou = overlap / (true_sizes[true] + sizes[found] - overlap)
        match = (iou > 0.5) & (true_labels[true] == labels[found])
        np.add.at(self.matched_iou, labels[found[match]], iou[match])
        np.add.at(self.matches, labels[found[match]], 1)
        for label, size, matched in ((true_labels, true_sizes, true), (labels, sizes, found)):
            counts = size >= MIN_SEGMENT_POINTS
            counts[matched[match]] = False
            np.add.at(self.mistakes, label[counts], 1)

    def per_class(self) -> dict[str, dict[str, float]]:
        hits, points = self.confusion.diagonal(), self.confusion.sum(axis=1)
        iou = 100 * hits / np.maximum(points + self.confusion.sum(axis=0) - hits, 1)
        quality = 100 * self.matched_iou / np.maximum(self.matches + self.mistakes / 2, 0.5)
        return {
            name: {"points": int(points[label]), "IoU": iou[label], "PQ": quality[label]}
            for label, (name, _, _) in enumerate(self.classes)
            if label > 0
        }

    def summary(self) -> dict[str, float]:
        rows = self.per_class().values()
        present = [row["IoU"] for row in rows if row["points"] >= MIN_CLASS_POINTS]
        return {
            "mIoU": sum(present) / max(len(present), 1),
            f"{len(rows)}-class mIoU": sum(row["IoU"] for row in rows) / len(rows),
            "point accuracy": 100 * self.confusion.trace() / max(self.confusion.sum(), 1),
        }


def _segments(cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's label, each point's segment, and each segment's size."""
    assert cloud.label is not None and cloud.instance is not None
    keys = cloud.label.astype(np.int64) << 32 | cloud.instance
    distinct, segment_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return distinct >> 32, segment_of, sizes
