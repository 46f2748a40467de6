"""The demo's picture of a street scan."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.viewing.camera import Camera
from pc_perception.viewing.colouring import by_class, by_input
from pc_perception.viewing.scene import DPI, write_title

CAMERA = Camera(np.array([6.2, 0, 0]), distance=20.5, yaw=0, pitch=20, height=520)


def save_before_and_after(
    before: Cloud, after: Cloud, classes: Sequence[PointClass], path: Path
) -> None:
    """The input, coloured by height, above the result, coloured by class."""
    plain, labelled = by_input(Cloud(before.xyz), classes), by_class(after, classes)
    images = CAMERA.image(before.xyz, plain.colours), CAMERA.image(after.xyz, labelled.colours)
    figure = Figure((CAMERA.width / DPI, 2 * CAMERA.height / DPI), dpi=DPI)
    figure.figimage(np.vstack(images))
    write_title(figure, f"In: {len(before):,} points")
    write_title(figure, f"Out: {len(after):,} points", top=0.48)
    labelled.add_legend(figure)
    figure.savefig(path)
