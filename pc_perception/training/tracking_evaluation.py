"""Runs a segmenter and the tracker over consecutive scans whose objects are known."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pc_perception.classes import STREET_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.io.drives import Scan, find_drive, read_poses
from pc_perception.io.tracking_boxes import TrackingBoxes
from pc_perception.mounting import Mounting
from pc_perception.segmentation.segmenter import Segmenter
from pc_perception.segmentation.tracking.tracker import Tracker

CAR, PERSON = STREET_LABEL["car"], STREET_LABEL["person"]
LEAST_IOU, STILL = 0.5, 0.5
# A true velocity is the slope of at least this many true centres, from up to as many each side.
CENTRES_FOR_VELOCITY = 5


class Detection(NamedTuple):
    """A true object that was found in one scan."""

    stamp: float
    id_without_pose: int
    id_with_pose: int
    velocity: np.ndarray | None
    true_centre: np.ndarray
    is_parked_car: bool
    is_moving: bool


def score_tracker(segmenter: Segmenter, data: Path, boxes: Path | None = None) -> dict[str, float]:
    """On each unbroken run of SemanticKITTI's scans, or on a raw drive with its `boxes`."""
    if boxes:
        runs = [find_drive(data)]
    elif not (runs := list(_runs(data))):
        raise FileNotFoundError(f"{data} has no consecutive labelled scans in KITTI's layout")
    truth = TrackingBoxes(boxes, runs[0][0].path.parents[3]) if boxes else None
    histories = [each for run in runs for each in _histories(segmenter, run, truth)]
    detections = [each for history in histories for each in history]
    parked = [each.velocity for each in detections if each.is_parked_car]
    parked_speeds = np.array([np.linalg.norm(each) for each in parked if each is not None])
    errors = [error for history in histories for error in _velocity_errors(history)]

    def changes(field: str) -> int:
        pairs = (pair for history in histories for pair in pairwise(history))
        return sum(getattr(before, field) != getattr(after, field) for before, after in pairs)

    return {
        "matched detections": len(detections),
        "id changes without poses": changes("id_without_pose"),
        "id changes with poses": changes("id_with_pose"),
        "parked cars": len(parked),
        "parked cars with a velocity": len(parked_speeds),
        f"of those, under {STILL} m/s": int((parked_speeds < STILL).sum()),
        "moving objects with a velocity": len(errors),
        "their median error in m/s": np.median(errors) if errors else np.nan,
    }


def _runs(data: Path) -> Iterator[list[Scan]]:
    for folder in sorted({scan.parent for scan in kitti.find_scans(data, labelled=True)}):
        numbered = enumerate(find_drive(folder))
        for _, group in groupby(numbered, lambda pair: int(pair[1].path.stem) - pair[0]):
            if len(run := [scan for _, scan in group]) > 1:
                yield run


def _histories(
    segmenter: Segmenter, run: list[Scan], boxes: TrackingBoxes | None
) -> list[list[Detection]]:
    """The detections of each true object, in order."""
    if (poses := read_poses(run)) is None:
        raise FileNotFoundError(f"there are no poses for {run[0].path.parent}")
    blind, posed, histories = Tracker(), Tracker(), defaultdict(list)
    for scan, pose in zip(tqdm(run, unit="scan", leave=False, disable=None), poses, strict=True):
        truth = boxes.labelled(scan.path) if boxes else kitti.read_labelled_scan(scan.path)[0]
        cloud = Cloud(truth.xyz, truth.intensity)
        mounting = Mounting.estimate(cloud, segmenter.settings)
        found = segmenter(cloud, mounting)
        blind_ids = blind(found, scan.seconds, None, mounting).instance
        ids = posed(found, scan.seconds, pose, mounting).instance
        assert blind_ids is not None and ids is not None
        for label, number, points, row in _matches(truth, ids):
            velocity = posed.velocities.get(int(ids[row]))
            # SemanticKITTI marks what moves. The boxes do not, so all are judged as moving.
            is_moving = boxes is not None or kitti.is_moving(number)
            centre = boxes.centre(scan.path, number) if boxes else truth.xyz[points].mean(axis=0)
            detection = Detection(
                scan.seconds,
                int(blind_ids[row]),
                int(ids[row]),
                None if velocity is None else pose[:3, :3] @ velocity,
                pose[:3, :3] @ centre + pose[:3, 3],
                label == CAR and not is_moving,
                is_moving,
            )
            histories[label, number].append(detection)
    return list(histories.values())


def _matches(truth: Cloud, ids: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, int]]:
    """Each found car or person: its class, true id and points, and a point of what was found."""
    assert truth.label is not None and truth.instance is not None
    for label in CAR, PERSON:
        for number in np.unique(truth.instance[(truth.label == label) & (truth.instance > 0)]):
            points = np.flatnonzero((truth.label == label) & (truth.instance == number))
            candidates, overlaps = np.unique(ids[points], return_counts=True)
            best, overlap = candidates[overlaps.argmax()], overlaps.max()
            rows = np.flatnonzero(ids == best)
            if best and overlap > LEAST_IOU * (len(points) + len(rows) - overlap):
                yield label, int(number), points, rows[0]


def _velocity_errors(history: list[Detection]) -> Iterator[float]:
    for index, each in enumerate(history):
        around = history[max(index - CENTRES_FOR_VELOCITY, 0) : index + CENTRES_FOR_VELOCITY + 1]
        if each.is_moving and each.velocity is not None and len(around) >= CENTRES_FOR_VELOCITY:
            times = [other.stamp - each.stamp for other in around]
            true_velocity = np.polyfit(times, [other.true_centre for other in around], 1)[0]
            yield float(np.linalg.norm((each.velocity - true_velocity)[:2]))
