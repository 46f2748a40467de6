"""Densely connected features: each layer sees the output of every layer before it."""

import torch
from torch import Tensor, nn

from pc_perception.upsampling.pugan.layers import Linear


class DenseFeatures(nn.Module):
    """For points whose neighbours have a fixed order, and so are features already."""

    def __init__(self, inputs: int, growth: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(inputs + growth * n, growth) for n in range(depth))
        self.compress = Linear(inputs + growth * depth, outputs)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = torch.cat([features, layer(features, relu=True)])
        return self.compress(features)


class DenseEdgeBlock(nn.Module):
    """Three layers on the edges from each point to its neighbours, pooled by their maximum.

    A layer on [edge, point] is the sum of one on each, and the point's is computed only once.
    """

    def __init__(self, point_width: int, edge_width: int, growth: int) -> None:
        super().__init__()
        self.of_point = Linear(point_width, 3 * growth)
        self.first = Linear(edge_width, growth, bias=False)
        self.second = Linear(growth, growth, bias=False)
        self.third = Linear(2 * growth, growth, bias=False)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        """`edges` has an axis of neighbours after its channels."""
        own = self.of_point(features)[:, None].chunk(3)
        first = (self.first(edges) + own[0]).relu_()
        second = (self.second(first) + own[1]).relu_()
        both = torch.cat([second, first])
        third = self.third(both).amax(dim=1) + own[2][:, 0]
        return torch.cat([third, both.amax(dim=1), features])


def feature_space_edges(features: Tensor, count: int) -> Tensor:
    """From channels × points × patches, the steps to each point's nearest others in its patch."""
    rows = features.permute(2, 1, 0)
    with torch.no_grad():
        distances = torch.cdist(rows, rows)
        distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        nearest = distances.topk(count, largest=False).indices.permute(2, 1, 0)
    patch = torch.arange(len(rows), device=rows.device)
    return features[:, nearest, patch] - features[:, None]
