"""A camera that orbits a levelled cloud, and the image that it takes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import transformed

BACKGROUND = 18, 18, 24
NEAREST = 0.05
# Points whose mean direction is this long lie to one side, as a depth camera's do.
ONE_SIDED = 0.7


class Camera(NamedTuple):
    target: np.ndarray
    distance: float
    yaw: float
    pitch: float
    """In degrees, downward."""
    width: int = 1400
    height: int = 850
    focal_length: float = 0.6
    """In widths of the image."""

    @classmethod
    def showing(cls, xyz: np.ndarray) -> Camera:
        """For points relative to their sensor: from a little behind it, and above."""
        if len(xyz) == 0:
            return cls(np.zeros(3), 1, 0, 0)
        flat = xyz[:, 0] + 1j * xyz[:, 1]
        if abs(np.mean(flat / (np.abs(flat) + 1e-9))) < ONE_SIDED:
            middle = np.median(xyz, axis=0)
            reach = float(np.quantile(np.linalg.norm(xyz - middle, axis=1), 0.85))
            return cls(middle, 1.5 * reach + NEAREST, 0, 35)
        x, y, z = middle = np.quantile(xyz, [0.2, 0.8], axis=0).mean(axis=0)
        yaw, pitch = np.degrees(np.arctan2([y, -z], [x, np.hypot(x, y)]))
        camera = cls(middle, 1.4 * float(np.linalg.norm(middle)) + 2 * NEAREST, yaw, pitch + 10)
        # The lens is chosen so that nearly all of it fits.
        outward = np.abs(2 * camera.project(xyz)[:, :2] / (camera.width, camera.height) - 1)
        filled = float(np.quantile(np.nan_to_num(outward.max(axis=1)), 0.95))
        return camera._replace(focal_length=0.85 * camera.focal_length / max(filled, 0.01))

    @property
    def axes(self) -> np.ndarray:
        """Rows: ahead, left and up."""
        return Rotation.from_euler("ZY", [self.yaw, self.pitch], degrees=True).as_matrix().T.copy()

    def project(self, xyz: np.ndarray) -> np.ndarray:
        """Column, row and depth. The first two are NaN for what is behind the camera."""
        shift = np.array([self.distance, 0, 0]) - self.axes @ self.target
        depth, left, up = transformed(xyz, self.axes, shift).T
        scale = self.focal_length * self.width / np.where(depth > NEAREST, depth, np.nan)
        return np.column_stack([self.width / 2 - left * scale, self.height / 2 - up * scale, depth])

    def image(self, xyz: np.ndarray, colours: np.ndarray, point_size: int = 1) -> np.ndarray:
        image = np.full((self.height, self.width, 3), BACKGROUND, np.uint8)
        _paint(image, self.project(xyz), colours, point_size)
        return image


@kernel
def _paint(image: np.ndarray, projected: np.ndarray, colours: np.ndarray, size: int) -> None:
    height, width, _ = image.shape
    nearest = np.full((height, width), np.inf, np.float32)
    for point in range(len(projected)):
        left, top, depth = projected[point]
        if 0 <= left <= width - size and 0 <= top <= height - size:
            for row in range(int(top), int(top) + size):
                for column in range(int(left), int(left) + size):
                    if depth < nearest[row, column]:
                        nearest[row, column], image[row, column] = depth, colours[point]
