"""The backbone of JSNet's paper: a PointNet++ level, three of PointConv, and a decoder.

Every tensor is blocks × points × channels, with one more axis where points have neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pc_perception.layers import Layers
from pc_perception.ops import knn, three_nn
from pc_perception.ops.sampling import farthest_subset


class Points(NamedTuple):
    xyz: Tensor
    features: Tensor


def interpolated(coarse: Points, xyz: Tensor) -> Tensor:
    """From the three nearest points, weighted by inverse squared distance."""
    distance, index = three_nn(xyz, coarse.xyz)
    weight = 1 / distance.square().clamp(min=1e-10)
    weight = weight / weight.sum(dim=2, keepdim=True)
    return (_gathered(coarse.features, index) * weight[..., None]).sum(dim=2)


class SetAbstraction(nn.Module):
    def __init__(self, inputs: int, count: int, radius: float, widths: Sequence[int]) -> None:
        super().__init__()
        self.count, self.radius, self.layers = count, radius, Layers(3 + inputs, *widths)

    def forward(self, fine: Points) -> Points:
        xyz = farthest_subset(fine.xyz, self.count)
        distance, index = knn(32, fine.xyz, xyz)
        index = index.where(distance < self.radius, index[..., :1])
        return Points(xyz, self.layers(_grouped(fine, index, xyz)).max(dim=2).values)


class PointConv(nn.Module):
    """Weights that depend on each neighbour's offset, scaled by its inverse density."""

    def __init__(self, inputs: int, count: int, radius: float, widths: Sequence[int]) -> None:
        super().__init__()
        self.count, self.radius = count, radius
        self.layers = Layers(3 + inputs, *widths[:-1])
        self.scale = nn.Sequential(Layers(1, 16), nn.Linear(16, 1), nn.Sigmoid())
        self.weights = Layers(3, 32)
        self.combine = Layers(32 * widths[-2], widths[-1])

    def forward(self, fine: Points) -> Points:
        xyz = farthest_subset(fine.xyz, self.count)
        _, index = knn(32, fine.xyz, xyz)
        grouped = _grouped(fine, index, xyz)
        sparsity = _gathered(1 / self._density(fine.xyz), index)
        scaled = self.layers(grouped) * self.scale(sparsity / sparsity.amax(dim=2, keepdim=True))
        return Points(xyz, self.combine((scaled.mT @ self.weights(grouped[..., :3])).flatten(2)))

    def _density(self, xyz: Tensor) -> Tensor:
        distance, _ = knn(128, xyz, xyz)
        variance, inside = self.radius / 2, distance < self.radius
        gaussian = (-distance.square() / (2 * variance)).exp()
        return (gaussian * inside).sum(dim=2, keepdim=True) / inside.sum(dim=2, keepdim=True)


class PointDeconv(nn.Module):
    """Interpolate, convolve each channel on its own, and add the skip."""

    def __init__(self, inputs: int, skip: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.weights = nn.Sequential(Layers(3, 32), nn.Linear(32, 3 + inputs))
        self.norm = nn.BatchNorm1d(3 + inputs)
        self.layers = Layers(3 + inputs + skip, *widths)

    def forward(self, coarse: Points, skip: Points) -> Points:
        _, index = knn(16, skip.xyz, skip.xyz)
        grouped = _grouped(Points(skip.xyz, interpolated(coarse, skip.xyz)), index, skip.xyz)
        summed = (grouped * self.weights(grouped[..., :3])).sum(dim=2)
        convolved = self.norm(summed.mT).mT.relu()
        return Points(skip.xyz, self.layers(torch.cat([convolved, skip.features], dim=2)))


class Encoder(nn.ModuleList):
    def __init__(self, inputs: int) -> None:
        levels = [
            SetAbstraction(inputs, 1024, 0.1, (32, 32, 64)),
            PointConv(64, 256, 0.2, (64, 64, 128)),
            PointConv(128, 64, 0.4, (128, 128, 256)),
            PointConv(256, 32, 0.8, (256, 256, 512)),
        ]
        super().__init__(levels)

    def forward(self, points: Points) -> list[Points]:
        """Levels 1 to 4."""
        return [points := level(points) for level in self]


class Decoder(nn.Module):
    widths = 128, 128, 256

    def __init__(self, inputs: int) -> None:
        super().__init__()
        shapes = (512, 256, (512, 512)), (512, 128, (256, 256)), (256, 64, (256, 128))
        self.steps = nn.ModuleList(PointDeconv(*shape) for shape in shapes)
        self.last = Layers(128 + inputs, 128, 128, 128)

    def forward(self, points: Points, encoded: list[Points]) -> list[Tensor]:
        """The features of levels 0 to 2, with the blocks end to end."""
        decoded = [encoded[-1]]
        for step, skip in zip(self.steps, encoded[-2::-1], strict=True):
            decoded.insert(0, step(decoded[0], skip))
        finest = self.last(
            torch.cat([interpolated(decoded[0], points.xyz), points.features], dim=2)
        )
        return [each.flatten(0, 1) for each in (finest, decoded[0].features, decoded[1].features)]


def _gathered(values: Tensor, index: Tensor) -> Tensor:
    """Each block's rows at that block's indices, which may have any shape."""
    first = torch.arange(len(values), device=index.device)[:, None] * values.shape[1]
    rows = (index.flatten(1) + first).flatten()
    return values.flatten(0, 1).index_select(0, rows).view(*index.shape, -1)


def _grouped(points: Points, index: Tensor, centres: Tensor) -> Tensor:
    """`[offset, features]` of each centre's neighbours."""
    offsets = _gathered(points.xyz, index) - centres[:, :, None]
    return torch.cat([offsets, _gathered(points.features, index)], dim=3)
