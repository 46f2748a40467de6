"""The boxes of KITTI's tracking benchmark, as truth for the scans of a raw drive."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from pc_perception.classes import STREET_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io.drives import read_calibration
from pc_perception.io.files import read_cloud

CLASS_OF_TYPE = {"Car": "car", "Van": "car", "Pedestrian": "person", "Cyclist": "person"}
# In metres: the boxes are tight at the sides, and their lowest part holds the road.
MARGIN = 0.15


class TrackingBoxes:
    def __init__(self, path: Path, day: Path) -> None:
        """`day` is the folder above the drive, with the calibration."""
        rectify = read_calibration(day / "calib_cam_to_cam.txt", "R_rect_00")
        self._to_camera = rectify @ read_calibration(day / "calib_velo_to_cam.txt", "R", "T")
        self._boxes: dict[int, dict[int, tuple[int, np.ndarray]]] = defaultdict(dict)
        for line in filter(str.strip, path.read_text("utf-8-sig").splitlines()):
            try:
                frame, track, kind, *values = line.split()
                if kind in CLASS_OF_TYPE:
                    box = np.array(values[7:14], float).reshape(7)
                    self._boxes[int(frame)][int(track) + 1] = STREET_LABEL[CLASS_OF_TYPE[kind]], box
            except ValueError as error:
                raise ValueError(f"{path} has a line that is not a box: {line}") from error

    def labelled(self, scan: Path) -> Cloud:
        """Points in no box are unlabelled."""
        cloud = read_cloud(scan)
        in_camera = cloud.xyz @ self._to_camera[:3, :3].T + self._to_camera[:3, 3]
        labels, instances = np.zeros((2, len(cloud)))
        for number, (label, box) in self._boxes[int(scan.stem)].items():
            height, width, length, *foot, yaw = box
            x, down, z = (in_camera - foot).T
            flat = (x + 1j * z) * np.exp(1j * yaw)
            inside = (abs(flat.real) < length / 2 + MARGIN) & (abs(flat.imag) < width / 2 + MARGIN)
            inside &= (-down > MARGIN) & (-down < height + MARGIN)
            labels[inside], instances[inside] = label, number
        return replace(cloud, label=labels, instance=instances)

    def centre(self, scan: Path, number: int) -> np.ndarray:
        """Of the box's floor, in the LiDAR's frame."""
        _, box = self._boxes[int(scan.stem)][number]
        return np.linalg.solve(self._to_camera, [*box[3:6], 1])[:3]
