"""Per-point layers, and self-attention."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_perception.ops.linear import matmul

# Up to this many members, plain broadcasting is faster than a batch of tiny matrix products.
FEW_MEMBERS = 7


class Linear(nn.Linear):
    """Acts on the first axis."""

    def forward(self, features: Tensor, relu: bool = False) -> Tensor:
        bias = None if self.bias is None else self.bias[:, None]
        return matmul(self.weight, features.flatten(1), bias, relu).view(-1, *features.shape[1:])


def layers(*widths: int, end_linear: bool = False) -> nn.Sequential:
    """Linear maps from each width to the next, with ReLUs."""
    steps = [step for pair in pairwise(widths) for step in (Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*(steps[:-1] if end_linear else steps))


class Attention(nn.Module):
    """Self-attention among the members of each set, on channels × members × sets.

    It starts as the identity. The paper's form has ReLUs and a learned gain; the slim one does not.
    """

    def __init__(self, width: int, slim: bool) -> None:
        super().__init__()
        self.query_and_key = Linear(width, 2 * (width // 4))
        self.value = Linear(width, width)
        self.gain = None if slim else nn.Parameter(torch.zeros(1))
        if slim:
            nn.init.zeros_(self.value.weight)
            nn.init.zeros_(self.value.bias)

    def forward(self, features: Tensor) -> Tensor:
        query_and_key, value = self.query_and_key(features), self.value(features)
        if self.gain is not None:
            query_and_key, value = query_and_key.relu(), self.gain * value.relu()
        query, key = query_and_key.chunk(2)
        if features.shape[1] > FEW_MEMBERS:
            query, key, value = (each.permute(2, 1, 0).contiguous() for each in (query, key, value))
            weights = functional.softmax(query @ key.mT, dim=2)
            return features + (weights @ value).permute(2, 1, 0)
        weights = (key[:, :, None] * query[:, None]).sum(dim=0).softmax(dim=0)
        attended = features.clone()
        for member, weight in zip(value.unbind(1), weights, strict=True):
            attended.addcmul_(member[:, None], weight)
        return attended
