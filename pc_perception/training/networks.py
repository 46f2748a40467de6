"""The network that a segmenter run starts from: a new one, or a trained one for other classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pc_perception.classes import ROOM_CLASSES, PointClass
from pc_perception.segmentation.blocks import BlockConfig
from pc_perception.segmentation.jsnet import JSNet, JSNetConfig
from pc_perception.segmentation.mtpnet import MTPNet, MTPNetConfig
from pc_perception.segmentation.network import Network, NetworkConfig
from pc_perception.segmentation.paper_jsnet import PaperJSNet

STREETS: dict[str, Any] = {"voxel_size": 0.2, "embedding_unit": 0.5}
ROOMS: dict[str, Any] = {
    "classes": ROOM_CLASSES,
    "voxel_size": 0.06,
    "embedding_unit": 0.3,
    "use_colour": True,
    "least_voxels": 60,
}
SLIM_MTPNET: dict[str, Any] = {
    "paper": False,
    "block_points": 1024,
    "sampled_points": 256,
    "local_widths": (96, 64),
    "pooled_widths": (64, 128, 256),
    "head_widths": (160, 128, 64),
    "embedding_size": 8,
}


def new_network(method: str, paper: bool, indoors: bool) -> Network:
    scale = ROOMS if indoors else STREETS
    if paper:
        # Voxels of half the size stand in for the papers' points.
        scale = scale | {"voxel_size": scale["voxel_size"] / 2, "block_size": 1 if indoors else 10}
        if method == "jsnet":
            return PaperJSNet(BlockConfig(**scale, bandwidth=0.6))
        return MTPNet(MTPNetConfig(**scale))
    if method == "jsis3d":
        slim = {"block_size": 1.8, "least_confidence": 0.6} if indoors else {"block_size": 12}
        return MTPNet(MTPNetConfig(**scale | SLIM_MTPNET | slim, joining=0.95))
    if indoors:
        return JSNet(JSNetConfig(**scale, crf=True, joining=0.95, least_confidence=0.7))
    return JSNet(JSNetConfig(**scale))


def adapted(
    network: Network, classes: Sequence[PointClass], use_colour: bool, voxel_size: float | None
) -> Network:
    """The same weights for other data. A class of the same name keeps what was learned for it."""
    config = replace(network.config, classes=classes, use_colour=use_colour)
    if classes != network.config.classes:
        # What is a scrap among the old classes may be a whole object among the new.
        config = replace(config, least_voxels=0, least_confidence=0)
    fresh = type(network)(config if voxel_size is None else _rescaled(config, voxel_size))
    known = [point_class.name for point_class in network.config.classes[1:]]
    weights = network.state_dict()
    for key, rows in fresh.state_dict().items():
        if "classify." in key:
            for row, point_class in enumerate(classes[1:]):
                if point_class.name in known:
                    rows[row] = weights[key][known.index(point_class.name)]
            weights[key] = rows
    fresh.load_state_dict(weights)
    return fresh


def _rescaled(config: NetworkConfig, voxel_size: float) -> NetworkConfig:
    lengths = {"voxel_size", "embedding_unit", "block_size"} & vars(config).keys()
    factor = voxel_size / config.voxel_size
    return replace(config, **{name: getattr(config, name) * factor for name in lengths})
