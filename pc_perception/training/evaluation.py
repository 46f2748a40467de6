"""Runs a segmenter over the validation part of a data set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pc_perception.classes import ROOM_CLASSES, STREET_CLASSES, PointClass
from pc_perception.cloud import Cloud
from pc_perception.io import kitti, s3dis
from pc_perception.io.files import read_cloud
from pc_perception.io.labelled_files import LabelledFiles, holds_labelled_files
from pc_perception.segmentation.segmenter import Segmenter
from pc_perception.training.measures import SegmentationScore

KITTI_BEAMS = 64


def score_segmenter(
    segmenter: Segmenter,
    data: Path,
    frames: Sequence[int] = (),
    beams: int = KITTI_BEAMS,
    out: Path | None = None,
) -> SegmentationScore:
    """With `out`, it also writes each scan's `.label` file there, and scans need no truth."""
    read: Callable[[Path], Cloud]
    if holds_labelled_files(data):
        own = LabelledFiles(data)
        classes, paths, read = own.classes, own.validation or own.training, own.read
    elif rooms := s3dis.find_rooms(data):
        paths = [room for room in rooms if s3dis.is_validation(room)] or rooms
        classes, read = ROOM_CLASSES, s3dis.read_room
    else:
        paths = validation_scans(data, frames, labelled=out is None)
        classes, read = STREET_CLASSES, partial(_street_truth, beams=beams)
    if _names(segmenter.classes) != _names(classes):
        raise ValueError(f"the model's classes are not those of the data in {data}")
    if paths[0].suffix != ".bin" and (frames or beams != KITTI_BEAMS or out):
        raise ValueError("frames, beams and out are for scans in SemanticKITTI's layout")
    if out and beams != KITTI_BEAMS:
        raise ValueError("a .label file needs the whole scan, with all its beams")
    if out and any(kitti.prediction_path(out, path).exists() for path in paths):
        raise FileExistsError(f"{out} holds predictions already; choose another folder")

    score = SegmentationScore(segmenter.classes)
    for path in tqdm(paths, unit="cloud", leave=False, disable=None):
        truth = read(path)
        predicted = segmenter(Cloud(truth.xyz, truth.intensity, truth.rgb))
        if out:
            kitti.write_labels(kitti.prediction_path(out, path), predicted)
        if truth.instance is None:
            truth = replace(truth, instance=np.zeros(len(truth)))
        if truth.label is not None:
            score.add(predicted, truth)
    return score


def _names(classes: Sequence[PointClass]) -> list[str]:
    return [point_class.name for point_class in classes]


def _street_truth(path: Path, beams: int) -> Cloud:
    if not kitti.label_path(path).exists():
        return read_cloud(path)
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
