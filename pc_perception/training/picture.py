"""Draws clouds, with no display: for the demo and the docs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.spatial.transform import Rotation

from pc_perception.classes import PointClass, palette
from pc_perception.cloud import Cloud

WIDTH, HEIGHT = 1400, 520
BACKGROUND = (18, 18, 24)


def render(
    xyz: np.ndarray,
    colours: np.ndarray,
    eye: Sequence[float] = (-13, 0, 7),
    pitch: float = 20,
) -> np.ndarray:
    """An image from a camera at `eye` that looks along x, `pitch` degrees down."""
    axes = Rotation.from_euler("y", pitch, degrees=True).as_matrix()
    depth, left, up = ((xyz - eye) @ axes).T
    far_first = np.argsort(-depth)[: np.count_nonzero(depth > 0.1)]
    scale = 0.6 * WIDTH / depth[far_first]
    column, row = WIDTH / 2 - left[far_first] * scale, HEIGHT / 2 - up[far_first] * scale
    inside = (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT)
    image = np.full((HEIGHT, WIDTH, 3), BACKGROUND, np.uint8)
    image[row[inside].astype(int), column[inside].astype(int)] = colours[far_first[inside]]
    return image


def save_before_and_after(
    before: Cloud, after: Cloud, classes: Sequence[PointClass], path: Path
) -> None:
    """The input, coloured by height, above the result, coloured by class."""
    assert after.label is not None
    by_height = colormaps["bone"](0.65 + 0.15 * (before.xyz[:, 2] + 1.7), bytes=True)[:, :3]
    # Lifted toward white, or the dark classes would vanish in the background.
    colours = (50 + 0.8 * palette(classes)).astype(np.uint8)
    panels = {
        f"In: {len(before):,} points": render(before.xyz, by_height),
        f"Out: {len(after):,} points": render(after.xyz, colours[after.label]),
    }
    figure = Figure((WIDTH / 100, 2 * HEIGHT / 100), dpi=100)
    figure.figimage(np.vstack(list(panels.values())))
    for title, top in zip(panels, (0.98, 0.48), strict=True):
        box = {"color": np.divide(BACKGROUND, 255)}
        figure.text(0.012, top, title, color="white", size=16, va="top", bbox=box)
    seen = np.flatnonzero(np.bincount(after.label) > len(after) / 1000).tolist()
    patches = [Patch(color=colours[label] / 255, label=classes[label].name) for label in seen]
    figure.legend(
        handles=patches, loc="lower center", ncols=8, facecolor="black", labelcolor="white"
    )
    figure.savefig(path)
