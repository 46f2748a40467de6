"""One cloud with its boxes and legend, drawn on a figure."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.mounting import Mounting
from pc_perception.segmentation.boxes import find_boxes
from pc_perception.viewing.camera import BACKGROUND, Camera
from pc_perception.viewing.colouring import COLOURINGS

DPI = 100
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
EDGES = np.array([(a, b) for a, b in combinations(CORNERS, 2) if np.abs(a - b).sum() == 1])
# A room's shell counts as objects, but its boxes would hide the furniture's.
UNBOXED = "ceiling", "floor", "wall"


class Scene:
    def __init__(
        self, title: str, cloud: Cloud, classes: Sequence[PointClass], mounting: Mounting
    ) -> None:
        cloud = cloud.returns()
        self.title, self.classes = title, classes
        self.cloud = replace(cloud, xyz=mounting.from_sensor(cloud.xyz))
        self.camera = Camera.showing(self.cloud.xyz[self.cloud.is_evidence()])
        self.edges = mounting.from_sensor(_box_edges(cloud, classes, mounting))
        self.shows_boxes = True
        needs = {"class": cloud.label, "instance": None if cloud.label is None else cloud.instance}
        self.colourings = [name for name in COLOURINGS if needs.get(name, True) is not None]

    def colour_by(self, name: str) -> None:
        if name not in self.colourings:
            raise ValueError(
                f"the cloud has no {name}; its colourings are {', '.join(self.colourings)}"
            )
        self.colouring = COLOURINGS[name](self.cloud, self.classes)
        # Larger points close the gaps, which are what tells measured from generated.
        self._point_size = 1 if name == "generated" else 2

    def draw(self, figure: Figure) -> None:
        camera = self.camera
        figure.clear()
        figure.set_facecolor(tuple(np.divide(BACKGROUND, 255)))
        figure.figimage(
            camera.image(self.cloud.xyz, self.colouring.colours, self._point_size), zorder=-1
        )
        if self.shows_boxes:
            ends = camera.project(self.edges)[:, :2] * (1, -1) + (0, camera.height)
            lines = LineCollection(list(ends.reshape(-1, 2, 2)), colors="white", linewidths=0.6)
            lines.set_transform(None)
            figure.artists.append(lines)
            lines.set_figure(figure)
        write_title(figure, f"{self.title}: {len(self.cloud):,} points")
        self.colouring.add_legend(figure)

    def figure(self) -> Figure:
        figure = Figure((self.camera.width / DPI, self.camera.height / DPI), dpi=DPI)
        self.draw(figure)
        return figure


def write_title(figure: Figure, title: str, top: float = 0.98) -> None:
    box = {"color": np.divide(BACKGROUND, 255)}
    figure.text(0.012, top, title, color="white", size=14, va="top", bbox=box, parse_math=False)


def _box_edges(cloud: Cloud, classes: Sequence[PointClass], mounting: Mounting) -> np.ndarray:
    """The two ends of each, one after the other."""
    ends = [np.zeros((0, 3))]
    if cloud.label is not None and cloud.instance is not None:
        for box in find_boxes(replace(cloud, confidence=np.ones(len(cloud))), mounting):
            if classes[box.label].name not in UNBOXED:
                turn = Rotation.from_quat(box.orientation)
                ends.append(turn.apply(EDGES.reshape(-1, 3) * box.size) + box.centre)
    return np.concatenate(ends, dtype=np.float32)
