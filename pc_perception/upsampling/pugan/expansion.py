"""Expansion units: each turns a point's features into those of a group of new points.

They take channels × points and 2 × group grid codes, and give channels × group × points. Points in
patches take two axes: points × patches.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pc_perception.upsampling.pugan.layers import Attention, Linear, layers


def grid_codes(count: int) -> Tensor:
    """2 × `count`: the squarest even grid on [-1, 1]², with x varying fastest."""
    columns = max(n for n in range(1, math.isqrt(count) + 2) if count % n == 0)
    y, x = torch.cartesian_prod(*(torch.linspace(-1, 1, n) for n in (count // columns, columns))).T
    return torch.stack([x, y])


class Up(nn.Module):
    """Copy each point's features, append a grid code to each copy, and run layers on them."""

    def __init__(self, widths: Sequence[int], patch_attention: bool = False) -> None:
        super().__init__()
        self.attention = Attention(widths[0] + 2, slim=False) if patch_attention else None
        # The first layer comes in two halves, so that it need not run on every copy.
        self.shared, self.code = Linear(widths[0], widths[1]), Linear(2, widths[1], bias=False)
        self.rest = layers(*widths[1:])

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        copies, codes = features[:, None], codes.view(2, -1, *[1] * (features.ndim - 1))
        if self.attention is not None:
            shape = -1, codes.shape[1], *features.shape[1:]
            marked = torch.cat([copies.expand(shape), codes.expand(shape)])
            copies, codes = self.attention(marked.flatten(1, 2)).view(shape).split(len(features))
        return self.rest((self.shared(copies) + self.code(codes)).relu_())


class UpDownUp(nn.Module):
    """PU-GAN's unit: expand, fold back, and expand what was lost on the way as a correction.

    `attention` runs over each "patch", as in the paper, over each "group", or over "nothing".
    With no fixed `group` size, folding takes the mean, so that one model serves every size.
    """

    def __init__(
        self, widths: Sequence[int], attention: str, group: int | None = None, correct: bool = True
    ) -> None:
        super().__init__()
        self.group = group
        self.first_up = Up(widths, attention == "patch")
        self.second_up = Up(widths, attention == "patch") if correct else None
        self.attention = Attention(widths[-1], slim=True) if attention == "group" else None
        if correct and group:
            self.down: nn.Module = layers(group * widths[-1], *widths[1:])
        elif correct:
            self.down = Linear(widths[-1], widths[0])

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        expanded = self.first_up(features, codes)
        if self.attention is not None:
            expanded = self.attention(expanded.flatten(2)).view_as(expanded)
        if self.second_up is None:
            return expanded
        folded = self.down(expanded.flatten(0, 1) if self.group else expanded.mean(dim=1))
        return expanded + self.second_up(folded - features, codes)


class Branches(nn.Module):
    """PU-Net's unit (Yu et al., CVPR 2018): separate layers for each member of the group."""

    def __init__(self, widths: Sequence[int], group: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(layers(*widths) for _ in range(group))

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        return torch.stack([branch(features) for branch in self.branches], dim=1)


class Doubling(nn.Module):
    """MPU's unit (Wang et al., CVPR 2019): double the points, with a code of ±1, step by step."""

    def __init__(self, widths: Sequence[int], group: int) -> None:
        super().__init__()
        self.steps = nn.ModuleList(Up(widths) for _ in range(math.ceil(math.log2(group))))

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        signs = codes.abs().max() * codes.new_tensor([[-1, 1], [0, 0]])
        expanded = features[:, None]
        for step in self.steps:
            expanded = step(expanded, signs).flatten(1, 2)
        return expanded[:, : codes.shape[1]]
