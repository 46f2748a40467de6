"""A sparse voxel U-Net in two halves, so that one encoder can feed two decoders."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pc_perception.layers import Layer, Linear
from pc_perception.ops.linear import can_fuse, matmul
from pc_perception.ops.residual_block import residual_block
from pc_perception.ops.sparse_conv import depthwise_conv
from pc_perception.segmentation.features import FEATURES
from pc_perception.segmentation.pyramid import Level, Pyramid


class Block(nn.Module):
    """Mix each channel over 3×3×3 voxels, then mix the channels within each voxel."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.randn(27, width) * 0.2)
        self.expand = Layer(width, hidden)
        self.project = Linear(hidden, width, bias=False)

    def forward(self, features: Tensor, level: Level) -> Tensor:
        first = self.expand.linear
        if self.expand.is_folded and can_fuse(features):
            weights = self.taps, first.weight.T, first.bias, self.project.weight.T
            return residual_block(features, level.neighbours, *weights)
        around = depthwise_conv(features, self.taps, level.neighbours, level.neighbours)
        return matmul(self.expand(around), self.project.weight.T, add=features)


class Stage(nn.ModuleList):
    """The blocks of one level. The finest has most of the voxels, so its blocks stay narrow."""

    def __init__(self, width: int, blocks: int, depth: int) -> None:
        super().__init__(Block(width, width * (2 if depth else 1)) for _ in range(blocks))

    def forward(self, features: Tensor, level: Level) -> Tensor:
        for block in self:
            features = block(features, level)
        return features


class Down(nn.Module):
    """Sum each voxel's children, weighted per octant and channel."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(0.3 + torch.randn(8, fine) * 0.2)
        self.layer = Layer(fine, coarse)

    def forward(self, features: Tensor, fine: Level) -> Tensor:
        return self.layer(depthwise_conv(features, self.taps, fine.down, fine.up))


class Up(nn.Module):
    """Copy from each voxel's parent, weighted per octant and channel, and add the skip."""

    def __init__(self, coarse: int, fine: int, skip: int) -> None:
        super().__init__()
        self.layer = Layer(coarse, fine)
        self.taps = nn.Parameter(torch.ones(8, fine))
        self.skip = None if skip == fine else Linear(skip, fine, bias=False)

    def forward(self, features: Tensor, skip: Tensor, fine: Level) -> Tensor:
        copied = depthwise_conv(self.layer(features), self.taps, fine.up, fine.down)
        return copied.add_(skip) if self.skip is None else matmul(skip, self.skip.weight.T, copied)


class Encoder(nn.Module):
    def __init__(self, widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        self.stem = Layer(FEATURES, widths[0])
        self.downs = nn.ModuleList(Down(fine, coarse) for fine, coarse in pairwise(widths))
        self.stages = nn.ModuleList(map(Stage, widths, blocks, range(len(widths))))

    def forward(self, pyramid: Pyramid) -> list[Tensor]:
        """The features of every level, finest first."""
        levels = pyramid.levels
        encoded = [self.stages[0](self.stem(pyramid.features), levels[0])]
        for depth, down in enumerate(self.downs, start=1):
            encoded.append(self.stages[depth](down(encoded[-1], levels[depth - 1]), levels[depth]))
        return encoded


class Decoder(nn.Module):
    """`widths` and `blocks` cover every level but the coarsest, which is the encoder's."""

    def __init__(self, skips: Sequence[int], widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        self.ups = nn.ModuleList(map(Up, [*widths[1:], skips[-1]], widths, skips))
        self.stages = nn.ModuleList(map(Stage, widths, blocks, range(len(widths))))

    def forward(self, encoded: list[Tensor], levels: list[Level]) -> list[Tensor]:
        """The features of every level, finest first."""
        decoded = [encoded[-1]]
        for depth in reversed(range(len(self.ups))):
            merged = self.ups[depth](decoded[0], encoded[depth], levels[depth])
            decoded.insert(0, self.stages[depth](merged, levels[depth]))
        return decoded
