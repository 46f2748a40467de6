"""Tells measured sets of points from generated ones. Only training uses it."""

import torch
from torch import Tensor, nn

from pc_perception.upsampling.pugan.layers import Attention, layers


class Discriminator(nn.Module):
    """Scores channels × members × sets: 1 for a set that looks real, and 0 for a generated one."""

    def __init__(self, inputs: int, slim: bool) -> None:
        super().__init__()
        first, local, second, joint = (16, 16, 16, 16) if slim else (32, 64, 128, 256)
        self.local = layers(inputs, first, local, end_linear=True)
        self.attention = Attention(2 * local, slim)
        self.joint = layers(2 * local, second, joint, end_linear=True)
        self.score = layers(joint, joint, 1, end_linear=True)

    def forward(self, sets: Tensor) -> Tensor:
        local = self.local(sets)
        pooled = local.amax(dim=1, keepdim=True).expand_as(local)
        return self.score(self.joint(self.attention(torch.cat([local, pooled]))).amax(dim=1))[0]
