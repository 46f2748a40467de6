"""PU-GAN's generator for objects: the paper's, or one that visits each point once."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pc_perception.model_file import Model
from pc_perception.upsampling.pugan.expansion import Branches, Doubling, UpDownUp, grid_codes
from pc_perception.upsampling.pugan.features import DenseEdgeBlock, feature_space_edges
from pc_perception.upsampling.pugan.layers import Linear, layers

RATIO = 4
"""How much denser one pass makes a cloud. A group has spare points, for sampling to choose from."""
EDGE_FEATURES = 12


@dataclass
class ObjectConfig:
    patchwise: bool = False
    """Work on whole patches in their own coordinates, instead of in a frame at each point."""
    patch: int = 128
    """The input points of a patch."""
    neighbours: int = 20
    blocks: int = 3
    growth: int = 32
    """The channels that each densely connected layer adds."""
    compressed: int = 64
    """The channels that enter each block after the first."""
    widths: tuple[int, ...] = (48, 48)
    """The channels of a point that is to be expanded, then of each layer that expands it."""
    head: int = 32
    group: int = 16
    expansion: str = "up-down-up"
    attention: str = "group"


PAPER = ObjectConfig(
    patchwise=True,
    patch=256,
    neighbours=16,
    blocks=4,
    growth=24,
    compressed=48,
    widths=(128, 256, 128),
    head=64,
    group=RATIO + 2,
    attention="patch",
)


class Inputs(NamedTuple):
    """The last two axes of every tensor are points × patches."""

    features: Tensor
    """3 channels."""
    edges: Tensor
    """EDGE_FEATURES × neighbours. A patchwise model finds its own, and gets none."""
    axes: Tensor
    """3 × 3: the x, y and z axis of the frame that the model works in, scaled by its unit."""
    origin: Tensor

    def in_cloud_frame(self, local: Tensor) -> Tensor:
        """Both are 3 × group × points × patches."""
        return self.origin[:, None] + (self.axes[:, :, None] * local[:, None]).sum(dim=0)


class ObjectGenerator(Model):
    kind = "pugan-object"
    config_class = ObjectConfig
    codes: Tensor

    def __init__(self, config: ObjectConfig) -> None:
        super().__init__()
        self.config = config
        self.lift = Linear(3, config.growth)
        self.compress, self.blocks = nn.ModuleList(), nn.ModuleList()
        total = 0
        for _ in range(config.blocks):
            width = config.compressed if total else config.growth
            edge_width = width if config.patchwise else EDGE_FEATURES
            self.compress.append(layers(total, width) if total else nn.Identity())
            self.blocks.append(DenseEdgeBlock(width, edge_width, config.growth))
            total = (total or config.growth) + width + 3 * config.growth
        self.reduce = layers(total, config.widths[0])
        self.expansion = _expansion_unit(config)
        self.head = layers(config.widths[-1], config.head, 3, end_linear=True)
        if config.patchwise:
            # Torch's own start shrinks the signal at each layer, and this one is deep.
            for layer in self.modules():
                if isinstance(layer, Linear):
                    nn.init.xavier_uniform_(layer.weight)
                    if layer.bias is not None:
                        nn.init.zeros_(layer.bias)
        codes = grid_codes(config.group) * (0.2 if config.patchwise else 1)
        self.register_buffer("codes", codes, persistent=False)

    def forward(self, inputs: Inputs) -> Tensor:
        """3 × group × points × patches, in the model's frames."""
        features, edges = self.lift(inputs.features), inputs.edges
        for compress, block in zip(self.compress, self.blocks, strict=True):
            compressed = compress(features)
            if self.config.patchwise:
                edges = feature_space_edges(compressed, self.config.neighbours)
            features = torch.cat([block(compressed, edges), features])
        points = self.head(self.expansion(self.reduce(features), self.codes))
        if self.config.patchwise:
            return points
        # A group starts as its grid on the tangent plane. Heights are small, and must be exact.
        across = points[:2] + self.codes[:, :, None, None]
        return 0.3 * torch.cat([across, 0.5 * points[2:]])


def _expansion_unit(config: ObjectConfig) -> nn.Module:
    match config.expansion:
        case "up-down-up" | "up":
            correct = config.expansion == "up-down-up"
            return UpDownUp(config.widths, config.attention, config.group, correct)
        case "pu-net":
            return Branches(config.widths, config.group)
        case "mpu":
            return Doubling(config.widths, config.group)
    raise ValueError(f"there is no expansion unit {config.expansion!r}")
