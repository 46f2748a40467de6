"""KITTI's scans, and SemanticKITTI's labels on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pc_perception.classes import STREET_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io.files import read_cloud

VALIDATION_SEQUENCE = "08"
FIRST_MOVING_ID = 252
RAW_IDS = {
    "car": (10, 252),
    "bicycle": (11,),
    "motorcycle": (15,),
    "truck": (18, 258),
    "other-vehicle": (20, 13, 16, 256, 257, 259),
    "person": (30, 254),
    "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
    "road": (40, 60),
    "parking": (44,),
    "sidewalk": (48,),
    "other-ground": (49,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
    "traffic-sign": (81,),
}
LABEL_OF_RAW_ID = np.zeros(1 << 16, np.uint32)
RAW_ID_OF_LABEL = np.zeros(len(STREET_LABEL), np.uint32)
for _name, _ids in RAW_IDS.items():
    RAW_ID_OF_LABEL[STREET_LABEL[_name]] = _ids[0]
    LABEL_OF_RAW_ID[list(_ids)] = STREET_LABEL[_name]


def read_labelled_scan(path: Path) -> tuple[Cloud, np.ndarray]:
    """The scan with its truth, and the whole 32-bit labels, which tell PQ's segments apart."""
    cloud = read_cloud(path)
    raw = np.fromfile(label_path(path), "<u4")
    if len(raw) != len(cloud):
        raise ValueError(f"{label_path(path)} has {len(raw)} labels for {len(cloud)} points")
    # Moving and parked objects are numbered apart, so the same number can mean two cars.
    number, moves = raw >> 16, (raw & 0xFFFF) >= FIRST_MOVING_ID
    instance = (2 * number - moves) * (number > 0)
    return replace(cloud, label=LABEL_OF_RAW_ID[raw & 0xFFFF], instance=instance), raw


def is_moving(instance: int) -> bool:
    """Of an `instance` that `read_labelled_scan` gave."""
    return instance % 2 == 1


def write_labels(path: Path, cloud: Cloud) -> None:
    """As SemanticKITTI stores them: the raw class in the low 16 bits, the instance in the high."""
    assert cloud.label is not None and cloud.instance is not None
    if cloud.instance.max(initial=0) >> 16:
        raise ValueError(f"{path} cannot number more than 65,535 objects")
    path.parent.mkdir(parents=True, exist_ok=True)
    (cloud.instance << 16 | RAW_ID_OF_LABEL[cloud.label]).astype("<u4").tofile(path)


def find_scans(root: Path, labelled: bool) -> list[Path]:
    """The scans of a data set, or of one of its sequences."""
    patterns = "velodyne/*.bin", "sequences/*/velodyne/*.bin", "dataset/sequences/*/velodyne/*.bin"
    scans = sorted(path for pattern in patterns for path in root.absolute().glob(pattern))
    return [path for path in scans if not labelled or label_path(path).exists()]


def is_validation(scan: Path) -> bool:
    return scan.parents[1].name == VALIDATION_SEQUENCE


def rings(cloud: Cloud) -> np.ndarray:
    """Each point's ring, 0 on top. A stored scan starts a new one where azimuth wraps through 0."""
    azimuth = np.arctan2(-cloud.xyz[:, 1], -cloud.xyz[:, 0])
    return np.cumsum(np.diff(azimuth, prepend=azimuth[:1]) < -np.pi)


def label_path(scan: Path) -> Path:
    return scan.parents[1] / "labels" / f"{scan.stem}.label"


def prediction_path(root: Path, scan: Path) -> Path:
    """Where SemanticKITTI's scorer looks for the scan's predicted labels."""
    return root / "sequences" / scan.parents[1].name / "predictions" / f"{scan.stem}.label"
