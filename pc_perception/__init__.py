"""Densify point clouds and give every point a class and an object id."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pc_perception.cloud import Cloud
    from pc_perception.io.files import read_cloud, write_cloud
    from pc_perception.pipeline import Pipeline
    from pc_perception.segmentation.segmenter import Segmenter
    from pc_perception.segmentation.tracking.tracker import Tracker
    from pc_perception.upsampling.upsampler import Upsampler

__all__ = ["Cloud", "Pipeline", "Segmenter", "Tracker", "Upsampler", "read_cloud", "write_cloud"]

# Imported on first use, so that `--help` and `play` never wait for torch.
_HOMES = {
    "Cloud": "cloud",
    "Pipeline": "pipeline",
    "Segmenter": "segmentation.segmenter",
    "Tracker": "segmentation.tracking.tracker",
    "Upsampler": "upsampling.upsampler",
    "read_cloud": "io.files",
    "write_cloud": "io.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
