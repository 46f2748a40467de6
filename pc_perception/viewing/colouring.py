"""A colour for each point, and the legend that explains it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pc_perception.classes import INSTANCE_PALETTE, PointClass, instance_shade, palette
from pc_perception.cloud import Cloud

MEASURED, GENERATED = (235, 235, 235), (255, 130, 30)
MOST_ENTRIES = 20


class Colouring(NamedTuple):
    colours: np.ndarray
    legend: dict[str, Sequence[int]]

    def add_legend(self, figure: Figure) -> None:
        patches = [Patch(color=tuple(np.divide(colour, 255))) for colour in self.legend.values()]
        if patches:
            style: Any = {
                "loc": "lower center",
                "ncols": 7,
                "facecolor": "black",
                "labelcolor": "white",
            }
            legend = figure.legend(patches, ["name"] * len(patches), **style)
            # Set afterwards, so that no name is taken for mathematics or hidden for its underscore.
            for text, name in zip(legend.get_texts(), self.legend, strict=True):
                text.set(text=name, parse_math=False)


def by_class(cloud: Cloud, classes: Sequence[PointClass]) -> Colouring:
    assert cloud.label is not None
    # Lifted toward white, or the dark classes would vanish in the background.
    colours = (50 + 0.8 * palette(classes)).astype(np.uint8)
    present = np.flatnonzero(np.bincount(cloud.label)).tolist()
    return Colouring(colours[cloud.label], {classes[n].name: colours[n] for n in present})


def by_instance(cloud: Cloud, classes: Sequence[PointClass]) -> Colouring:
    """The legend has the largest objects."""
    assert cloud.label is not None and cloud.instance is not None
    colours = INSTANCE_PALETTE[instance_shade(cloud.instance)]
    ids, rows, counts = np.unique(cloud.instance, return_index=True, return_counts=True)
    legend = {}
    for n in np.argsort(-counts)[:MOST_ENTRIES]:
        name = f"{classes[cloud.label[rows[n]]].name} {ids[n]}" if ids[n] else "no object"
        legend[name] = colours[rows[n]]
    return Colouring(colours, legend)


def by_origin(cloud: Cloud, classes: Sequence[PointClass]) -> Colouring:
    generated = np.zeros(len(cloud), bool) if cloud.generated is None else cloud.generated
    colours = np.where(generated[:, None], GENERATED, MEASURED).astype(np.uint8)
    counts = np.count_nonzero(~generated), np.count_nonzero(generated)
    return Colouring(
        colours, {f"measured: {counts[0]:,}": MEASURED, f"generated: {counts[1]:,}": GENERATED}
    )


def by_input(cloud: Cloud, classes: Sequence[PointClass]) -> Colouring:
    """The cloud's own colours, or else its heights."""
    if cloud.rgb is not None:
        return Colouring(cloud.rgb, {})
    low, high = np.quantile(cloud.xyz[:, 2], [0.02, 0.98]) if len(cloud) else (0, 1)
    shades = 0.55 + 0.45 * (cloud.xyz[:, 2] - low) / max(high - low, 1e-6)
    return Colouring(colormaps["bone"](shades, bytes=True)[:, :3].copy(), {})


COLOURINGS = {"class": by_class, "instance": by_instance, "generated": by_origin, "input": by_input}
