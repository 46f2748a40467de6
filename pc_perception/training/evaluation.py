"""Runs a segmenter over the validation part of a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from pc_perception.classes import ROOM_CLASSES, STREET_CLASSES
from pc_perception.cloud import Cloud
from pc_perception.io import kitti, s3dis
from pc_perception.segmentation.segmenter import Segmenter
from pc_perception.training.measures import SegmentationScore

KITTI_BEAMS = 64


def score_segmenter(
    segmenter: Segmenter, data: Path, frames: Sequence[int] = (), beams: int = KITTI_BEAMS
) -> SegmentationScore:
    rooms = s3dis.find_rooms(data)
    if segmenter.classes != (ROOM_CLASSES if rooms else STREET_CLASSES):
        raise ValueError(f"the model's classes are not those of the data in {data}")
    if rooms:
        paths = [room for room in rooms if s3dis.is_validation(room)] or rooms
    else:
        paths = validation_scans(data, frames, labelled=True)
    score = SegmentationScore(segmenter.classes)
    for path in tqdm(paths, unit="cloud", leave=False, disable=None):
        truth = s3dis.read_room(path) if rooms else _street_truth(path, beams)
        score.add(segmenter(Cloud(truth.xyz, truth.intensity, truth.rgb)), truth)
    return score


def _street_truth(path: Path, beams: int) -> Cloud:
    truth, raw_labels = kitti.read_labelled_scan(path)
    return replace(truth, instance=raw_labels)[kitti.rings(truth) % (KITTI_BEAMS // beams) == 0]


def validation_scans(data: Path, frames: Sequence[int], labelled: bool) -> list[Path]:
    """Sequence 08 if `data` has it, and otherwise all of `data`."""
    scans = kitti.find_scans(data, labelled)
    scans = [scan for scan in scans if kitti.is_validation(scan)] or scans
    if not scans:
        raise FileNotFoundError(f"{data} has no {'labelled ' * labelled}scans in KITTI's layout")
    if missing := set(frames) - {int(scan.stem) for scan in scans if frames}:
        raise FileNotFoundError(f"{data} lacks frames {sorted(missing)}")
    return [scan for scan in scans if not frames or int(scan.stem) in frames]
